"""A large image, read, labelled and written block by block."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np

from smmseg import io
from smmseg.image import Array, Image
from smmseg.parallel import Progress, serial_blas, thread_map
from smmseg.report.overlay import overlay
from smmseg.segmentation.label.summaries import Tally
from smmseg.segmentation.plan import Order, Plan
from smmseg.segmentation.result import Findings
from smmseg.tiling import Box, Tile
from smmseg.workflows.batch.executors import run_all
from smmseg.workflows.segment.inputs import BlockReader
from smmseg.workflows.segment.outputs import fields_of

THUMBNAIL = {2: 1024, 3: 192}  # Pixels along its longest side, by the number of axes.

Thinned = tuple[Box, Array, Array]  # A tile's place in the thumbnail, its values and its labels.


@dataclass(frozen=True)
class _Worker:
    """Labels tiles and writes them. It can be sent to another process."""

    reader: BlockReader
    plan: Plan
    sinks: Mapping[str, io.Sink]
    step: int

    @serial_blas()
    def __call__(self, tile: Tile) -> tuple[Tally | None, Thinned]:
        padded = self.reader.read(tile.padded)
        part, block = padded.cropped(tile.inner), self.plan.label(padded, tile)
        labeller = self.plan.labeller
        fields = fields_of(self.sinks, part, tile.own, block, labeller.optics, labeller.mixture)
        for kind, values in fields.items():
            self.sinks[kind].write(tile.own, values)
        picked = tuple(slice(-span.start % self.step, None, self.step) for span in tile.own)
        place = tuple(slice(ceil(s.start / self.step), ceil(s.stop / self.step)) for s in tile.own)
        return block.tally, (place, part.values[:, *picked].copy(), block.class_map[picked].copy())


@serial_blas()
def segment_in_blocks(
    reader: BlockReader,
    order: Order,
    paths: Mapping[str, Path],
    progress: Progress,
    scheduler: str | None = None,
) -> Findings:
    """Fit on an excerpt, and write each kind of output to its path, on threads or on Dask."""
    excerpt, sample = reader.excerpt(order.used)
    plan, fitted = Plan.of(sample, order, progress, None, excerpt)
    geometry, mixture = excerpt.geometry, plan.labeller.mixture
    depths = dict.fromkeys(("probabilities", "fractions"), len(mixture.components))
    depths |= dict.fromkeys(("bias", "corrected"), len(fitted.values))
    step = ceil(max(geometry.shape) / THUMBNAIL[len(geometry.shape)])
    thumbnail = geometry.coarser((step,) * len(geometry.shape))
    values = np.zeros((len(sample.values), *thumbnail.shape), sample.values.dtype)
    labels, colour, tallies = np.zeros(thumbnail.shape, np.uint8), sample.colour, {}
    del sample, fitted

    with ExitStack() as stack:
        layouts = {kind: io.Layout(geometry, depths[kind], np.float32) for kind in depths}
        layouts["labels"] = io.Layout(geometry, 1, np.uint8)
        sinks = {
            kind: stack.enter_context(io.create_image(paths[kind], layout, labels=kind == "labels"))
            for kind, layout in layouts.items()
            if kind in paths
        }
        worker = _Worker(reader, replace(plan, tiles=()), sinks, step)

        def keep(index: int, outcome: tuple[Tally | None, Thinned] | BaseException) -> None:
            if isinstance(outcome, BaseException):
                raise outcome
            tallies[index], (place, values[:, *place], labels[place]) = outcome
            progress(len(tallies), len(plan.tiles))

        if scheduler:
            for index, outcome in run_all(worker, plan.tiles, scheduler=scheduler):
                keep(index, outcome)
        else:
            thread_map(lambda job: keep(job[0], worker(job[1])), enumerate(plan.tiles))

    if "overlay" in paths:
        names = [""] * len(mixture.components)
        io.write_image(
            paths["overlay"], overlay(Image(values, thumbnail, None, colour), labels, names)
        )
    return plan.findings([tally for _, tally in sorted(tallies.items()) if tally], geometry)
