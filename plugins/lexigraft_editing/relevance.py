"""The order in which pruning keeps tokens. It is defined below the models, which use it, and needs numpy."""

from lexigraft_text import rank_by_relevance

__all__ = ["rank_by_relevance"]
