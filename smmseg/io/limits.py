"""The largest images that are read, and whether a job fits in memory."""

import sys
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import DTypeLike

from smmseg.cgroups import memory_left
from smmseg.errors import InputError, LimitError

MAX_PIXELS = 2**30
MAX_CHANNELS = 512
MAX_FRAMES = 100_000

_DECODING_COPIES = 3  # The pixels, a decoder's buffer and a conversion.
_NEGLIGIBLE_BYTES = 2**25


@dataclass(frozen=True)
class Budget:
    """What a job will do with a file, so that its header is enough to refuse it.

    Attributes:
        bytes_per_pixel: The job's working memory for each pixel of each frame.
        bytes_per_value: The same for each channel of those.
        series: Whether the file may be a time series.
        bands: Whether its channels may be taken apart into frames.
    """

    bytes_per_pixel: float = 0
    bytes_per_value: float = 0
    series: bool = False
    bands: bool = False

    def admit(self, frames: int, channels: int, grid: tuple[int, ...], dtype: DTypeLike) -> None:
        """Refuse what is not an image, is past a limit or will not fit in memory."""
        dtype, pixels, size = np.dtype(dtype), prod(grid), " x ".join(map(str, grid))
        if dtype.kind not in "buif":
            raise InputError(f"its pixels are {dtype.name}, not real numbers; save their magnitude")
        if min(frames, channels, *grid) < 1:
            raise InputError("its header describes an image without pixels")
        if frames > 1 and not self.series:
            raise InputError(
                f"a time series of {frames} frames, where one image is needed; save each frame "
                "as a file, or mark the frames as slices or channels"
            )
        for count, limit, noun in (
            (pixels, MAX_PIXELS, f"pixels ({size})"),
            (channels, MAX_FRAMES if self.bands else MAX_CHANNELS, "channels"),
            (frames, MAX_FRAMES, "frames"),
        ):
            if count > limit:
                raise LimitError(
                    f"{count:,} {noun} is past the limit of {limit:,}; split or downsample it"
                )
        values = frames * channels * pixels
        working = frames * pixels * self.bytes_per_pixel + values * self.bytes_per_value
        stored = values * dtype.itemsize
        require_memory(max(stored * _DECODING_COPIES, stored + working), f"{size} pixels")


def require_memory(needed: float, subject: str) -> None:
    """Refuse a job that needs more bytes than are free. `subject` is plural: "9 x 9 pixels"."""
    if needed > _NEGLIGIBLE_BYTES and needed > (free := free_memory()):
        raise LimitError(
            f"{subject} need about {needed / 1e6:,.0f} MB of memory and {free / 1e6:,.0f} MB is "
            "free; crop or downsample the image, or give the job more memory"
        )


def free_memory() -> int:
    """Return the bytes that this process can still take, under `ulimit -v` and its cgroups."""
    import psutil

    room = [psutil.virtual_memory().available, *memory_left()]
    if sys.platform == "linux":
        import resource

        address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
        if address_space != resource.RLIM_INFINITY:
            room.append(address_space - psutil.Process().memory_info().vms)
    return max(0, int(min(room)))
