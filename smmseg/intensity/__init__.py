"""What segmentation and registration both do to pixel values before a fit."""
