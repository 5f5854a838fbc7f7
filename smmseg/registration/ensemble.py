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
from smmseg.registration.motion import Motion
from smmseg.registration.sampling import NoOverlapError, View, centred
from smmseg.settings import RegisterSettings

SCALE_FLOOR = 3e-4  # Of each image's variance.
WINDOW_RADIUS = 2  # The paper's 5×5 neighbourhood.
FIRST_EM_STEPS = 3
EM_STEPS = 1
DAMPING = 0.15  # The share of Gauss–Newton's diagonal blocks that is kept.
LONGEST_STEP = 1.5  # In pixels. A gradient says nothing of what lies further away.
FEWEST_POINTS = 32


@dataclass(frozen=True)
class Effort:
    """How hard to work at one resolution.

    Attributes:
        samples: The most points to compare.
        steps: The most motion steps.
        tolerance: Stop after a step that moves no image by more than this, in pixels.
    """

    samples: int
    steps: int
    tolerance: float


@dataclass(frozen=True, eq=False)
class Alignment:
    """The poses found at one resolution, and their precision: 1 / standard error of a shift."""

    poses: Array
    precision: float = 0.0


def align_by_mixture(view: View, settings: RegisterSettings, effort: Effort) -> Alignment:
    """Move all the images of a view until their joint intensities cluster tightly."""
    local = settings.compare == "contrast"
    points = (
        view.patches(effort.samples) if local else view.lattice(effort.samples).points()[..., None]
    )
    motion, model = Motion.at(points, settings.model), mixture_model(settings, len(points))
    poses, mixture = view.poses, None
    for _ in range(effort.steps):
        pixels, jacobians = observe(view, poses, points, motion)
        rounds = EM_STEPS if mixture else FIRST_EM_STEPS
        mixture = mixture or start(pixels, settings.classes, local)
        for _ in range(rounds):
            expectation = expect(pixels, mixture, model)
            mixture = maximise(pixels, mixture, expectation, model)
        forces, hessian = normal_equations(
            pixels, jacobians, expectation.posteriors, mixture.components
        )
        steps = _solve(np.vecdot(jacobians, forces[:, None]), hessian)
        longest = np.linalg.norm(steps, axis=1).max() / view.pixel
        poses = poses @ motion.matrices(steps / max(longest / LONGEST_STEP, 1))
        if longest < effort.tolerance:
            break
    return Alignment(poses, _precision(jacobians[:, : len(points)], forces, hessian))


def mixture_model(settings: RegisterSettings, dims: int) -> Model:
    """Return the model for points of shape (*patch, P), with no coupling between patches."""
    if settings.method != "scgmm":
        return Model(Proportions(), scale_floor=SCALE_FLOOR)
    window = Window.box([WINDOW_RADIUS] * dims + [0])
    return Model(MarkovField(window, settings.beta), scale_floor=SCALE_FLOOR)


def observe(view: View, poses: Array, points: Array, motion: Motion) -> tuple[Pixels, Array]:
    """Return the joint intensities y, and their (D, M, N) derivatives by the motion parameters.

    Each image loses its mean over each patch, and is scaled to unit variance.
    """
    values, gradients, inside = view.sample(points, poses)
    valid = inside.all(axis=0)
    count, patches = np.count_nonzero(valid), points.shape[-1]
    if count < FEWEST_POINTS:
        raise NoOverlapError
    fields = np.concatenate([values[:, None], motion.jacobian(gradients)], axis=1)
    fields = centred(fields, valid.reshape(-1, patches))
    fields /= np.sqrt(np.vecdot(fields[:, 0], fields[:, 0]) / count + 1e-30)[:, None, None]
    grid = points.shape[1:]
    return Pixels(fields[:, 0].reshape(-1, *grid), valid.reshape(grid)), fields[:, 1:]


def start(pixels: Pixels, classes: int, local: bool) -> Mixture:
    """Return the first mixture: by fuzzy c-means, or for contrast from weak patches to strong."""
    points = pixels.points()
    classes = min(classes, pixels.count // FEWEST_POINTS)
    if local:
        energy = np.square(pixels.values).reshape(-1, pixels.grid[-1]).sum(axis=0)
        order = np.argsort(np.broadcast_to(energy, pixels.grid)[pixels.valid], kind="stable")
        shares = np.array_split(points.take(order, axis=1).astype(float), classes, axis=1)
        scales = np.array([share @ share.T / share.shape[1] for share in shares])
        components = Components(
            np.zeros(scales.shape[:2]), scales + SCALE_FLOOR * np.eye(len(points))
        )
    else:
        components = fuzzy_c_means(points, quantile_centres(points, classes), SCALE_FLOOR)
    return Mixture.uniform(components, len(pixels.grid))


def normal_equations(
    pixels: Pixels, jacobians: Array, posteriors: Array, components: Components
) -> tuple[Array, Array]:
    """Return the derivatives of ½ Σ z (y − μ)ᵀ Σ⁻¹ (y − μ).

    Returns:
        By the intensities, e = Σ_k z_k Σ_k⁻¹ (y − μ_k), shape (D, N). Twice by the motion, the
        Gauss–Newton matrix H[d, d′] = Σ_i P_i[d, d′] g_id g_id′ᵀ, shape (D, M, D, M), where
        P = Σ_k z_k Σ_k⁻¹.
    """
    images, parameters, _ = jacobians.shape
    weights = posteriors.reshape(len(components), -1)
    inverses = np.linalg.inv(components.scales).astype(np.float32)
    precisions = (inverses.reshape(len(weights), -1).T @ weights).reshape(images, images, -1)
    pulls = np.einsum("kde,ke->dk", inverses, components.means.astype(np.float32)) @ weights
    forces = np.einsum("den,en->dn", precisions, pixels.values.reshape(images, -1)) - pulls
    hessian = np.empty((images, parameters, images, parameters))
    for d in range(images):
        for e in range(d + 1):
            block = (jacobians[d] * precisions[d, e]) @ jacobians[e].T
            hessian[d, :, e], hessian[e, :, d] = block, block.T
    return forces, hessian


def _solve(gradient: Array, hessian: Array) -> Array:
    """Return the (D, M) Newton steps that sum to zero, so that no image is privileged.

    Noise inflates the diagonal blocks of H, which shortens the steps. Moving every image alike
    changes nothing, so a block row of the true Hessian sums to zero, and that gives the diagonal
    blocks from the others, which independent noise leaves alone.
    """
    images, parameters = gradient.shape
    each = np.arange(images)
    rows = hessian.sum(axis=2)
    excess = np.zeros_like(hessian)
    excess[each, :, each] = (rows + rows.mT) / 2
    size = images * parameters
    zero_sum = np.kron(np.eye(images)[:, 1:] - 1 / images, np.eye(parameters))
    plain, excess = (zero_sum.T @ part.reshape(size, size) @ zero_sum for part in (hessian, excess))
    # In the basis where the plain matrix is the identity, no curvature may fall below DAMPING.
    ridge = (1e-6 * plain.diagonal().mean() + 1e-30) * np.eye(len(plain))
    whiten = np.linalg.inv(np.linalg.cholesky(plain + ridge))
    lost, axes = np.linalg.eigh(whiten @ excess @ whiten.T)
    basis = zero_sum @ whiten.T @ axes
    steps = basis @ (gradient.ravel() @ basis / np.maximum(1 - lost, DAMPING))
    return np.asarray(-steps.reshape(images, parameters))


def _precision(jacobians: Array, forces: Array, hessian: Array) -> float:
    """Return the curvature along the shifts over the scatter of their gradient."""
    images, dims, _ = jacobians.shape
    coupling = np.einsum("dmem->de", hessian[:, :dims, :, :dims])
    curvature = coupling.trace() - coupling.sum()
    scatter = np.einsum("dmn,dmn,dn->", jacobians, jacobians, forces * forces)
    return float(curvature / np.sqrt(scatter * images * dims + 1e-30))
