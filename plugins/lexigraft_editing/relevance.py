"""The order in which pruning keeps tokens. It has a module to itself here so that numpy is imported only on use."""

from lexigraft_text import rank_by_relevance

__all__ = ["rank_by_relevance"]
