"""The error about a cluster."""

from lexigraft import LexigraftError


class ClusterError(LexigraftError):
    """The scheduler cannot be reached, or its workers cannot do the job."""
