"""One line for whatever goes wrong while a library reads a file."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from smmseg.errors import InputError, LimitError, SmmsegError
from smmseg.io.names import AnyPath
from smmseg.io.raster import TRUNCATED

_LIBRARIES = ("imagecodecs", "nibabel.global", "rasterio._env", "rasterio._err", "tifffile")
_LOGGERS = [logging.getLogger(name) for name in _LIBRARIES]
_SILENCE = RLock()  # Warning filters and loggers belong to the whole process.


@contextmanager
def naming_the_file(path: AnyPath) -> Iterator[None]:
    """Raise every failure as an `SmmsegError` "<path>: <cause>", and keep the libraries quiet."""
    try:
        with silence():
            yield
    except SmmsegError as error:
        raise type(error)(f"{path}: {error}") from None
    except MemoryError:
        raise LimitError(f"{path}: too large for the free memory; crop or downsample it") from None
    except Exception as error:  # A decoder that meets damaged bytes may raise anything.
        raise InputError(f"{path}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    if isinstance(error, FileNotFoundError):
        return "no such file"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    while error.__cause__ and "previous exception" in str(error):  # As rasterio puts it.
        error = error.__cause__
    detail = " ".join(str(error).split()) or type(error).__name__
    if isinstance(error, EOFError):
        return TRUNCATED
    return f"the file is damaged or truncated ({detail:.120})"


@contextmanager
def silence() -> Iterator[None]:
    """Keep the libraries' warnings and logs off the console."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    with _SILENCE, warnings.catch_warnings(action="ignore"):
        for logger in _LOGGERS:
            logger.addFilter(drop)
        try:
            yield
        finally:
            for logger in _LOGGERS:
                logger.removeFilter(drop)
