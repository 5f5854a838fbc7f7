"""The search of a series: each frame's shift by FFT against the sum of the others."""

import numpy as np

from smmseg.image import Array
from smmseg.registration.quality.agreement import EQUAL

PASSES = 4


def whole_shifts(contrast: Array) -> Array:
    """Return the (N, dims) shifts, in pixels along the array's axes, of (N, *grid) frames.

    Frames take turns, so that they gather at one place however scattered they start. Each is left
    out of the sum that it is matched with, or its own noise would hold it still.
    """
    count, *grid = contrast.shape
    axes, shape = range(-len(grid), 0), np.array(grid)
    spectra = np.fft.rfftn(contrast, axes=axes)
    frequencies = np.ix_(*map(np.fft.fftfreq, grid[:-1]), np.fft.rfftfreq(grid[-1]))
    placed, shifts = spectra.copy(), np.zeros((count, len(grid)), int)
    total = placed.sum(axis=0)
    for _ in range(PASSES):
        before = shifts.copy()
        for frame, spectrum in enumerate(spectra):
            total -= placed[frame]
            scores = np.fft.irfftn(spectrum * total.conj(), grid, axes)
            shifts[frame] = _nearest_peak(scores, shifts[max(frame - 1, 0)], shape)
            placed[frame] = spectrum
            for along, shift in zip(frequencies, shifts[frame], strict=True):
                if shift:
                    placed[frame] *= np.exp(2j * np.pi * shift * along).astype(np.complex64)
            total += placed[frame]
        if np.mean(np.abs(shifts - before).max(axis=1) > 1) < 0.1:
            break
    return shifts


def _nearest_peak(scores: Array, last: Array, shape: Array) -> Array:
    """Return, of the peaks that are about as high as any, the nearest to the last frame's."""
    top = scores.max()
    high = np.flatnonzero(scores >= min(EQUAL * top, top))
    high = high[np.argsort(-scores.ravel()[high])[:64]]
    shifts = (np.transpose(np.unravel_index(high, scores.shape)) + shape // 2) % shape - shape // 2
    touching = np.abs(shifts[:, None] - shifts).max(axis=2) <= 1
    peaks = shifts[touching.argmax(axis=1) == np.arange(len(high))]  # No neighbour is higher.
    return np.asarray(peaks[np.square(peaks - last).sum(axis=1).argmin()])
