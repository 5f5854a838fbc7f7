"""`register`: from images to transforms and verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from smmseg.errors import InputError
from smmseg.image import Image, as_image, plain
from smmseg.parallel import serial_blas, thread_map
from smmseg.registration.ensemble import Ensemble
from smmseg.registration.preprocess.defects import without_defects
from smmseg.registration.result import Registration
from smmseg.settings import RegisterSettings
from smmseg.transforms.matrices import is_affine
from smmseg.transforms.resampling import resample
from smmseg.transforms.transform import Transform, as_transform


@serial_blas()
def register(
    images: Sequence[Image | ArrayLike],
    settings: RegisterSettings | None = None,
    *,
    reference: int | Literal["mean"] = 0,
    mask: Image | ArrayLike | None = None,
    initial: Sequence[Transform | ArrayLike | None] | None = None,
    channel_axis: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    **changes: object,
) -> Registration:
    """Find the motion between the images of an ensemble, and whether each one registered.

    If the reference matches nothing, it is flagged and the others are still aligned with each
    other, where the first of them lies. With a mask they are flagged instead.

    Args:
        images: All 2-D or all 3-D. They may differ in size, type, channels and resolution. Give
            more than `settings.group_size` in their natural order, such as that of time.
        settings: The defaults if None.
        reference: The position of the image from whose points the transforms map. With "mean"
            they map from the ensemble's own middle, on the first image's grid.
        mask: On the reference's grid, nonzero where the images are to be compared.
        initial: For each image, None or a transform from the reference's points to its own, such
            as `fit_points` gives. The fit starts there, and adds a motion of the model to it.
        channel_axis: The axis of each array that holds channels, if one does.
        progress: Called with the number of steps done and their total.
        changes: Fields of `RegisterSettings`, such as `model="affine"`, which override it.

    Raises:
        InputError: For fewer than two images, a mix of 2-D and 3-D, or an unusable mask or start.

    Examples:
        >>> import numpy as np
        >>> from scipy.ndimage import gaussian_filter
        >>> scene = gaussian_filter(np.random.default_rng(0).random((120, 120)), 2)
        >>> result = register([scene[:100, :100], -scene[3:103, 5:105]], model="translation")
        >>> result.ok, result.transforms[1]([50, 50]).round()
        (True, array([45., 47.]))

    References:
        The spatially constrained mixture of joint intensities: doi:10.1177/1729881416663367.
    """
    settings = RegisterSettings.or_defaults(settings, **changes)
    given = [as_image(image, channel_axis) for image in images]
    home = _checked(given, reference, mask)
    starts = _starts(initial, given, home)
    grey = thread_map(Image.gray, given)
    grey = without_defects(grey) if settings.despeckle else grey
    grey[home] = grey[home].masked(mask)
    # An affine start only says where an image lies. Any other has to be applied to its pixels.
    bent = {i: s for i, s in starts.items() if not (s.is_matrix and is_affine(s.matrix))}
    for image, start in bent.items():
        grey[image] = resample(
            replace(grey[image], values=grey[image].values + 0.0), start, grey[home]
        )
    placed = {image: start.matrix for image, start in starts.items() if image not in bent}
    ensemble = Ensemble(
        grey, placed, home, settings, mask is not None, progress or (lambda *_: None)
    )
    result = ensemble.registered(in_middle=reference == "mean")
    found = (bent[i] @ each if i in bent else each for i, each in enumerate(result.transforms))
    return replace(result, transforms=tuple(found))


def _checked(images: list[Image], reference: int | str, mask: Image | ArrayLike | None) -> int:
    """Refuse what cannot be registered, and return the image whose grid the transforms start on."""
    if len(images) < 2:
        raise InputError(f"registration needs at least two images, not {len(images)}")
    if len({len(image.geometry.shape) for image in images}) > 1:
        raise InputError("2-D and 3-D images cannot be registered together")
    if reference != "mean" and reference not in range(len(images)):
        last = len(images) - 1
        raise InputError(f"the reference must be from 0 to {last} or 'mean', not {reference!r}")
    if mask is not None and not plain(mask).any():
        raise InputError("the mask is empty")
    return 0 if reference == "mean" else int(reference)


def _starts(
    initial: Sequence[Transform | ArrayLike | None] | None, images: list[Image], home: int
) -> dict[int, Transform]:
    """Return the starting transforms by position."""
    if initial is None:
        return {}
    if len(initial) != len(images):
        raise InputError(f"initial needs {len(images)} transforms or Nones, not {len(initial)}")
    starts = {i: as_transform(start) for i, start in enumerate(initial) if start is not None}
    dims = len(images[home].geometry.shape)
    for start in starts.values():
        if start.dims != dims:
            raise InputError(f"{dims}-D images cannot start from a {start.dims}-D transform")
        Transform(start.matrix).inverse()  # It refuses one that flattens the image.
    own = starts.pop(home, Transform.identity(dims))
    if not np.allclose(own.matrix, np.eye(dims + 1)):
        raise InputError("the reference's own starting transform must be None or the identity")
    return starts
