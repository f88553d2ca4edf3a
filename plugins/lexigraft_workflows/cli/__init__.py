"""The `lexigraft` command. Listing the commands imports their modules, so each imports what it needs only to run."""
