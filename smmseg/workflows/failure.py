"""What the user is told when a job fails."""

from smmseg.errors import SmmsegError

EXPECTED = (SmmsegError, MemoryError, OSError)
"""The errors that come from the input or the machine, rather than from a fault in smmseg."""


def explain(error: BaseException) -> str:
    """Return the cause of a failure in one line."""
    match error:
        case SmmsegError():
            return str(error)
        case MemoryError():
            return "out of memory; crop, mask or downsample the image, or use fewer classes"
        case OSError(filename=str(name), strerror=str(cause)):
            return f"{name}: {cause.lower()}"
        case _:
            return f"{type(error).__name__}: {error}"
