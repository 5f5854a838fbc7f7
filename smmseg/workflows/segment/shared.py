"""One set of classes for all the images of a batch."""

from collections.abc import Sequence
from functools import partial

from smmseg.image import Image
from smmseg.parallel import Progress, serial_blas
from smmseg.segmentation import FittedMixture
from smmseg.segmentation.api import fit_samples
from smmseg.segmentation.fit.pooling import check_alike, sample_of
from smmseg.workflows.batch.executors import run_all
from smmseg.workflows.segment.inputs import Inputs
from smmseg.workflows.segment.job import naming_the_image
from smmseg.workflows.segment.request import Job
from smmseg.workflows.segment.series import Strip


def shared_classes(
    jobs: Sequence[Job], progress: Progress, workers: int | None, scheduler: str | None
) -> FittedMixture:
    """Fit classes to a sample of each image. One that cannot be read fails again in its own job."""
    outcomes: dict[int, Image | BaseException] = {}
    sample = partial(_sample, len(jobs))
    for index, outcome in run_all(sample, jobs, workers=workers, scheduler=scheduler):
        outcomes[index] = outcome
        progress(len(outcomes), len(jobs))
    # In the order of their paths, so that the order on the command line does not matter.
    ordered = sorted(outcomes, key=lambda index: jobs[index].image)
    samples = {str(jobs[i].image): each for i in ordered if isinstance(each := outcomes[i], Image)}
    if not samples and isinstance(error := outcomes[ordered[0]], BaseException):
        raise error
    check_alike(samples)
    return fit_samples(list(samples.values()), jobs[0].request.settings)


@serial_blas()
def _sample(images: int, job: Job) -> Image:
    inputs, order = Inputs.of(job), job.request.order
    if reader := inputs.in_blocks():
        image = reader.excerpt(order.used)[1]
    else:
        frames = inputs.frames()
        image = Strip.of(len(frames), order.used).joined(frames)
    with naming_the_image(job):
        return sample_of(image, order.used, order.masked, images)
