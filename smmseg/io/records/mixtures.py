"""The classes of a report, to and from a `FittedMixture`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from smmseg.errors import InputError, SettingsError
from smmseg.image import Array
from smmseg.intensity.scaling import Scaling
from smmseg.io.records.reports import Report, StoredMixture, read_record
from smmseg.mixture import Blur, Components
from smmseg.segmentation import FittedMixture
from smmseg.segmentation.measure.noise_law import NoiseLaw
from smmseg.segmentation.prepare.features import Features
from smmseg.settings import SegmentSettings


def stored_mixture(mixture: FittedMixture) -> StoredMixture:
    """Return a mixture ready to be stored, without loss."""
    components, features, law = mixture.components, mixture.features, mixture.law
    arrays = {
        "offset": features.scaling.offset,
        "spread": features.scaling.spread,
        "means": components.means,
        "scales": components.scales,
        "proportions": mixture.proportions,
        "degrees_of_freedom": components.degrees_of_freedom,
        "handicaps": components.handicaps,
        "axes": features.axes,
        "dark": law.dark if law else None,
        "knee": law.knee if law else None,
    }
    fields: dict[str, Any] = {key: a.tolist() for key, a in arrays.items() if a is not None}
    if mixture.blur:
        fields |= {"blur": mixture.blur.widths, "noise_width": mixture.blur.noise_width}
    return StoredMixture(**fields, shaded=mixture.shaded)


def read_mixture(path: Path) -> FittedMixture:
    """Read the classes of a report."""
    path.stat()
    report = read_record(path, Report)
    if report is None:
        raise InputError(f"{path}: not a report that segment wrote")
    try:
        settings = SegmentSettings().updated(SegmentSettings.migrated(report.settings))
        if report.mixture:
            return _checked(_mixture(report.mixture, settings))
        return _checked(_mixture(_from_summaries(report), replace(settings, adapt=False)))
    except (ValueError, IndexError) as error:
        detail = f" ({error})" if isinstance(error, SettingsError) else ""
        raise InputError(f"{path}: its classes are damaged{detail}") from None


def _from_summaries(report: Report) -> StoredMixture:
    """Return the mixture of a report that holds only each class in the image's units."""
    means, scales = (
        np.array([getattr(c, key) for c in report.classes]) for key in ("mean", "scale")
    )
    offset = means.mean(axis=0)
    spread = np.sqrt(means.var(axis=0) + scales.mean(axis=0).diagonal())
    freedom = [each.degrees_of_freedom for each in report.classes if each.degrees_of_freedom]
    sizes = np.array([each.pixels for each in report.classes]) + 1
    return StoredMixture(
        offset.tolist(),
        spread.tolist(),
        ((means - offset) / spread).tolist(),
        (scales / np.outer(spread, spread)).tolist(),
        (sizes / sizes.sum()).tolist(),
        freedom or None,
    )


def _mixture(stored: StoredMixture, settings: SegmentSettings) -> FittedMixture:
    def optional(values: object, dtype: type = float) -> Array | None:
        return None if values is None else np.array(values, dtype)

    scaling = Scaling(np.array(stored.offset), np.array(stored.spread))
    extras = optional(stored.degrees_of_freedom), optional(stored.handicaps)
    return FittedMixture(
        replace(settings, classes=len(stored.means)),
        Features(scaling, optional(stored.axes, np.float32)),
        NoiseLaw(np.array(stored.dark, float), np.array(stored.knee, float))
        if stored.knee
        else None,
        Components(np.array(stored.means), np.array(stored.scales), *extras),
        np.array(stored.proportions),
        Blur(stored.blur, stored.noise_width) if stored.blur else None,
        stored.shaded,
    )


def _checked(mixture: FittedMixture) -> FittedMixture:
    """Label one point, which raises a ValueError if the parts do not fit together."""
    with np.errstate(all="ignore"):
        point = mixture.features.apply(mixture.classes.means[0][:, None])
        scores = mixture.components.at(point).log_densities()[:, 0] * mixture.proportions
    if not np.isfinite(scores).all():
        raise ValueError
    return mixture
