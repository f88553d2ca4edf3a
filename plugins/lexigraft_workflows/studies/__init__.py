"""A pipeline with a `sweep`: checking all its runs, taking those that are not yet done, and the closing table."""
