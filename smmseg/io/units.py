"""Units of length and time, in the spellings of ImageJ, OME, OME-Zarr, NIfTI and NRRD."""

_NAMES = {
    1e-12: ("fm", "femtometer"),
    1e-9: ("pm", "picometer"),
    1e-7: ("\u00c5", "\u212b", r"\u00C5", r"\u212B", "angstrom", "Angstrom"),
    1e-6: ("nm", "nanometer"),
    1e-3: ("µm", "μm", r"\u00B5m", r"\u03BCm", "um", "micron", "microns", "micrometer"),
    1.0: ("mm", "millimeter"),
    10.0: ("cm", "centimeter"),
    25.4: ("in", "inch"),
    100.0: ("dm", "decimeter"),
    304.8: ("ft", "foot"),
    1e3: ("m", "meter"),
    1e6: ("km", "kilometer"),
}

MILLIMETRES = {name: size for size, names in _NAMES.items() for name in names}

_TIMES = {
    1e-9: ("ns", "nanosecond"),
    1e-6: ("µs", "us", "usec", "microsecond"),
    1e-3: ("ms", "msec", "millisecond"),
    1.0: ("s", "sec", "second", "seconds"),
    60.0: ("min", "minute"),
    3600.0: ("h", "hr", "hour"),
    86400.0: ("d", "day"),
}


def seconds(time: object, unit: object) -> float | None:
    """Return a time in seconds, if it is a positive number in a known unit."""
    factor = next((size for size, names in _TIMES.items() if unit in names), None)
    return factor * time if factor and isinstance(time, int | float) and time > 0 else None


def in_one_unit(
    lengths: list[tuple[float | None, object]],
) -> tuple[tuple[float, ...], str | None]:
    """Return a `Geometry`'s spacing and unit, given a size and a unit for each axis up to x.

    That is millimetres if all are known, and otherwise the unit of x. An axis without a size
    takes that of x.
    """
    sizes = [size for size, _ in lengths]
    factors = [MILLIMETRES.get(str(unit)) for _, unit in lengths]
    if not sizes[-1] or not all(size is None or 0 < size < float("inf") for size in sizes):
        return (1.0,) * len(sizes), None
    known = all(sizes) and all(factors)
    own = factors[-1] or 1.0
    spacing = [
        size * (factor or own) / (1 if known else own) if size else sizes[-1]
        for size, factor in zip(sizes, factors, strict=True)
    ]
    return tuple(spacing), "mm" if known else None
