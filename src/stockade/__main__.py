"""`python -m stockade`."""

import sys

from stockade.cli import main

if __name__ == "__main__":
    sys.exit(main())
