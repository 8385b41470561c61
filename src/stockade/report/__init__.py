"""Results as people and programs read them.

`sections` describe a report once, in the `blocks` that `terminal` and `html` render.
"""
