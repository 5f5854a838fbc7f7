"""The paper's method at one resolution: EM on the joint intensities, alternating with motion."""

from dataclasses import dataclass

import numpy as np

from smmseg.image import Array
from smmseg.mixture import (
    Components,
    MarkovField,
    Mixture,
    Model,
    Pixels,
    Proportions,
    Window,
    expect,
    fuzzy_c_means,
    maximise,
    quantile_centres,
)
from smmseg.registration.optimize.information import Information
from smmseg.registration.optimize.newton import NormalEquations
from smmseg.registration.pyramid.views import STEP, NoOverlapError, View, block_numbers, centred
from smmseg.settings import RegisterSettings
from smmseg.settings.registration import MotionModel
from smmseg.transforms.motion import Motion

SCALE_FLOOR = 3e-4  # Of each image's variance.
WINDOW_RADIUS = 2  # The paper's 5×5 neighbourhood.
FIRST_EM_STEPS, EM_STEPS = 3, 2  # Before the first motion step, and before each later one.
FIRST_DAMPING, LEAST_DAMPING = 1.0, 0.05  # A damping of 1 is plain Gauss–Newton.
LONGEST_STEP = 1.5  # In pixels. A gradient says nothing of what lies further away.
FEWEST_POINTS = 32
EVENED_ENERGY = 4.0  # Contrast is evened out in patches with so many times the mean energy.


@dataclass(frozen=True)
class Effort:
    """How hard to work at one resolution.

    Attributes:
        samples: The most points to compare.
        steps: The most motion steps.
        tolerance: Stop after a step that moves no image by more than this, in pixels.
        spacing: The distance between the points of a patch, in pixels.
        spread: The least distance between patches, as a share of their width.
    """

    samples: int
    steps: int
    tolerance: float
    spacing: float = STEP
    spread: float = 1.0


@dataclass(frozen=True, eq=False)
class Alignment:
    """The poses of a fit, the standard error of a shift, and more if the images overlap at all."""

    poses: Array
    standard_error: float
    information: Information | None = None


def align_by_mixture(
    view: View, model: MotionModel, settings: RegisterSettings, effort: Effort, *, spatial: bool
) -> Alignment:
    """Move all the images of a view until their joint intensities cluster tightly."""
    if settings.compare == "contrast":
        points = view.patches(effort.samples, effort.spacing, effort.spread)
        start = start_by_contrast
    else:
        points, start = view.lattice(effort.samples).points()[..., None], start_by_intensity
    motion, prior = Motion.at(points, model), mixture_model(settings, len(points), spatial)
    poses, mixture = view.poses, None
    steps, damping = np.zeros((len(poses), len(motion.velocities))), FIRST_DAMPING
    for step in range(effort.steps):
        pixels, jacobians = observe(view, poses, points, motion)
        mixture = mixture or start(pixels, min(settings.classes, pixels.count // FEWEST_POINTS))
        for _ in range(EM_STEPS if step else FIRST_EM_STEPS):
            expectation = expect(pixels, mixture, prior)
            mixture = maximise(pixels, mixture, expectation, prior)
        equations = NormalEquations.of(
            pixels.values, jacobians, expectation.posteriors, mixture.components
        )
        overshot = np.vdot(equations.gradient, steps) > 0
        damping = damping * 3 if overshot else max(damping / 2, LEAST_DAMPING)
        steps = equations.steps(damping)
        longest = np.linalg.norm(steps, axis=1).max() / view.pixel
        poses = poses @ motion.matrices(steps / max(longest / LONGEST_STEP, 1))
        if longest < effort.tolerance:
            break
    blocks = block_numbers(points.reshape(len(points), -1))
    gradients = jacobians * equations.forces[:, None] @ np.eye(blocks.max() + 1, dtype="f4")[blocks]
    information = Information.of(motion, view.pixel, poses, equations.curvatures(), gradients)
    return Alignment(poses, equations.standard_error(jacobians[:, : len(points)]), information)


def mixture_model(settings: RegisterSettings, dims: int, spatial: bool) -> Model:
    """Return the model for points of shape (*patch, P), with no coupling between patches."""
    if not spatial:
        return Model(Proportions(), scale_floor=SCALE_FLOOR)
    window = Window.box([WINDOW_RADIUS] * dims + [0])
    return Model(MarkovField(window, settings.beta), scale_floor=SCALE_FLOOR)


def observe(view: View, poses: Array, points: Array, motion: Motion) -> tuple[Pixels, Array]:
    """Return the joint intensities y, and their (D, M, N) derivatives by the motion parameters.

    Each image loses its mean over each patch and is scaled to a variance near 1, and its strongest
    patches to less than they would have. For a single patch that only changes the units.
    """
    values, gradients, inside = view.sample(points, poses)
    valid, grid = np.logical_and.reduce(inside), points.shape[1:]
    if np.count_nonzero(valid) < FEWEST_POINTS:
        raise NoOverlapError
    fields = np.concatenate([values[:, None], motion.jacobian(gradients)], axis=1)
    fields = centred(fields, valid.reshape(-1, grid[-1]))
    by_patch = fields.reshape(*fields.shape[:2], -1, grid[-1])
    energies = np.einsum("dsp,dsp->dp", by_patch[:, 0], by_patch[:, 0]) / by_patch.shape[2]
    variances = energies.mean(axis=1, keepdims=True) + energies / EVENED_ENERGY
    by_patch *= 1 / np.sqrt(variances + 1e-30)[:, None, None]
    return Pixels(fields[:, 0].reshape(-1, *grid), valid.reshape(grid)), fields[:, 1:]


def start_by_intensity(pixels: Pixels, classes: int) -> Mixture:
    """Return the first mixture by fuzzy c-means."""
    points = pixels.points()
    components = fuzzy_c_means(points, quantile_centres(points, classes), SCALE_FLOOR)
    return Mixture.uniform(components, len(pixels.grid))


def start_by_contrast(pixels: Pixels, classes: int) -> Mixture:
    """Return the first mixture from equal shares of the patches.

    The weaker half is split by strength. The stronger is split by how the images correlate, or
    edges that are inverted in places, as between CT and MR, would cancel in every component.
    """
    images, patches = len(pixels.values), pixels.grid[-1]
    values, classes = pixels.values.reshape(images, -1, patches), min(classes, patches)
    products = np.einsum("dsp,esp->pde", values, values).astype(float) / values.shape[1]
    energies = products.trace(axis1=1, axis2=2)
    order = np.argsort(energies, kind="stable")
    strong = order[patches // 2 :]
    couplings = products[strong][:, *np.triu_indices(images, 1)] / (energies[strong, None] + 1e-30)
    couplings -= couplings.mean(axis=0)
    strong[:] = strong[np.argsort(couplings @ np.linalg.eigh(couplings.T @ couplings)[1][:, -1])]
    scales = np.array([products[share].mean(axis=0) for share in np.array_split(order, classes)])
    components = Components(np.zeros((classes, images)), scales + SCALE_FLOOR * np.eye(images))
    return Mixture.uniform(components, len(pixels.grid))
