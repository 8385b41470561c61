"""Shares long jobs with the other cores, when the user has not chosen the workers.

This process never waits for a worker to start, and does again whatever a worker fails at. So the
workers can only save time: a job needs none of them.
"""
