"""From texts to word counts: in this process or on a cluster, within a memory budget, and resumably."""
