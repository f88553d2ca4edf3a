"""`python -m lexigraft`."""

import sys

from lexigraft.registry.catalog import default_registry

if __name__ == "__main__":
    sys.exit(default_registry().get("name", "main")())
