"""Frames that look alike are registered to their own mean, which then stands for them."""
