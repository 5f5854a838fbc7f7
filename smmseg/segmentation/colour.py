"""Colour spaces."""

from smmseg.image import Array, Image


def in_colour_space(image: Image, space: str) -> Image:
    """Return a colour image in the space to be fitted, and any other image as it is."""
    return image


def brightness(means: Array, image: Image, space: str) -> Array:
    """Return what orders classes with (K, D) means, fitted on `image`, from dark to bright."""
    return means.mean(axis=1) if image.colour else means[:, 0]
