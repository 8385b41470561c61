"""The command line. It parses and prints.

Each command imports its workflow only when it runs, so that `--help` is quick.
"""

from stockade.cli.app import main

__all__ = ["main"]
