"""Scores of label maps and of transforms against the truth."""

from smmseg.metrics.regions import Comparison, Match, Pairing, Scores, evaluate, pooled

__all__ = ["Comparison", "Match", "Pairing", "Scores", "evaluate", "pooled"]
