"""`python -m lexigraft` runs whatever is installed as the command `lexigraft`."""

import sys
from importlib.metadata import distribution

if __name__ == "__main__":
    sys.exit(distribution("lexigraft").entry_points.select(group="console_scripts")["lexigraft"].load()())
