"""The colours of labels, shared by label maps and overlays."""

from colorsys import hsv_to_rgb

import numpy as np
from numpy.typing import NDArray

# Black, then the palette of Okabe and Ito, which stays distinct for colour-blind readers.
_FIRST = bytes.fromhex("000000 0072b2 e69f00 009e73 f0e442 cc79a7 56b4e9 d55e00")
_GOLDEN_TURN = (5**0.5 - 1) / 2


def label_colours(count: int) -> NDArray[np.uint8]:
    """Return RGB rows for labels 0..count, shape (count + 1, 3). 0 is black.

    A label's colour does not depend on `count`.
    """
    first = np.frombuffer(_FIRST, np.uint8).reshape(-1, 3)
    rest = [
        hsv_to_rgb(label * _GOLDEN_TURN % 1, (0.85, 0.5)[label % 2], (255, 205, 155)[label % 3])
        for label in range(len(first), count + 1)
    ]
    return np.vstack([first, np.reshape(rest, (-1, 3))])[: count + 1].astype(np.uint8)
