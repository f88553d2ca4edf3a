"""`python -m lexigraft`."""

import sys

from lexigraft.cli import main

if __name__ == "__main__":
    sys.exit(main())
