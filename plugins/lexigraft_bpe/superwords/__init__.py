"""Superwords: tokens that span words, such as " of the".

The pre-tokenizer is changed to cut text into runs of neighbouring words (pipeline.py, joints.py). The runs are counted
once. Ordinary tokens are learned from their words, and then superwords from the runs themselves (plan.py, runs.py).
"""
