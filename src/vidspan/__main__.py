"""`python -m vidspan`."""

import sys

from vidspan.cli import main

if __name__ == "__main__":
    sys.exit(main())
