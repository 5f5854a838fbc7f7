"""The report of one segmentation."""

from dataclasses import asdict

import numpy as np

from smmseg import __version__
from smmseg.io.records.mixtures import stored_mixture
from smmseg.io.records.reports import Ending, FittedClass, Measured, Report
from smmseg.segmentation.result import Findings
from smmseg.workflows.paths.destination import identity
from smmseg.workflows.segment.inputs import Inputs


def report_of(inputs: Inputs, digest: str, found: Findings, regions: int | None = None) -> Report:
    """Return what is stored beside the labels."""
    job, geometry = inputs.job, inputs.geometry
    return Report(
        format=1,
        smmseg=__version__,
        input=str(job.image.absolute()),
        sources=identity(job.inputs[:1]),
        companions={key: identity(getattr(job, key)) for key in ("masks", "channels", "priors")},
        fingerprint=digest,
        outputs={kind: path.name for kind, path in job.outputs(geometry).items()},
        shape=geometry.shape,
        frames=inputs.layout.frames,
        spacing=geometry.spacing,
        unit=geometry.unit,
        settings=asdict(found.settings),
        notes=found.notes,
        regions=regions,
        classes=[FittedClass(**asdict(each)) for each in found.classes],
        convergence=Ending(found.convergence.iterations, **asdict(found.convergence)),
        problems=found.problems,
        measured=_measured(found) if found.settings.adapt else None,
        mixture=stored_mixture(found.mixture),
    )


def _measured(found: Findings) -> Measured:
    shading, law, features = found.optics.shading, found.mixture.law, found.mixture.features
    gains = width = knee = None
    if shading:
        low, high = np.exp([shading.logs.min(), shading.logs.max()], dtype=float).round(3).tolist()
        gains, width = (low, high), round(shading.width, 1)
    if law and features.axes is None:
        knee = tuple(
            ((law.dark + law.knee) * features.scaling.spread + features.scaling.offset).tolist()
        )
    return Measured(found.optics.blur, bool(found.mixture.blur), gains, width, knee)
