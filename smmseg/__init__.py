"""Unsupervised image segmentation and ensemble registration with spatial mixture models."""

__version__ = "0.1.0"
