"""Measure linkaudit's verdicts against the real loader. docs/accuracy.md gives the method.

Nothing here imports linkaudit: the ground truth must not share its defects.
"""
