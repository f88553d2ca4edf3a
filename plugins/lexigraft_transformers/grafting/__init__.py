"""Fitting a transformers model to a changed vocabulary.

`plan` works out what must change from the configs and the shapes of the tensors, and needs no torch. `models` carries
a plan out in memory and `checkpoints` on disk. `architecture` and `verification` check the result.
"""
