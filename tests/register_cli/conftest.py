import json
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from scipy.spatial.transform import Rotation


class Scene:
    """A textured scene, seen through known transforms from the reference's points."""

    def __init__(self, shape, to_point):
        self.shape, self.to_point = shape, to_point
        noise = np.random.default_rng(0).normal(size=np.add(shape, 40))
        texture = ndimage.gaussian_filter(noise, 1.5) + 2 * ndimage.gaussian_filter(noise, 4)
        self.texture = 20 + 200 * (texture - texture.min()) / np.ptp(texture)

    def motion(self, degrees, *shift):
        """Return a turn about the middle, and then a shift."""
        dims, matrix = len(self.shape), np.eye(len(self.shape) + 1)
        middle = (self.to_point @ [*np.divide(self.shape, 2), 1])[:-1]
        turn = Rotation.from_euler("z", degrees, degrees=True).as_matrix()[:dims, :dims]
        matrix[:-1, :-1], matrix[:-1, -1] = turn, middle - turn @ middle + (shift or 0)
        return matrix

    def view(self, matrix=None, to_point=None, shape=None):
        """Return the image, on its own grid, that the matrix takes the reference's points to."""
        matrix = self.motion(0) if matrix is None else matrix
        to_point = self.to_point if to_point is None else to_point
        to_scene = np.linalg.solve(matrix @ self.to_point, to_point)
        to_scene[:-1, -1] += 20
        view = ndimage.affine_transform(self.texture, to_scene, output_shape=shape or self.shape)
        return view.astype("f4")


@pytest.fixture(scope="session")
def plane():
    return Scene((96, 112), np.eye(3)[[1, 0, 2]])


@pytest.fixture(scope="session")
def stack():
    return Scene((32, 40, 48), np.eye(4)[[2, 1, 0, 3]])


@pytest.fixture(scope="session")
def head():
    world = [[-1.5, 0, 0, 30], [0, 0, 2, -40], [0, -1.5, 0, 25], [0, 0, 0, 1]]
    return Scene((44, 40, 32), np.array(world, float))


@pytest.fixture
def trio(smmseg, plane):
    """Write a.tif, b.tif and c.tif, and return their true matrices by name."""
    motions = plane.motion(0), plane.motion(4, 3, -2), plane.motion(-3, -4, 1.5)
    truth = dict(zip(("a.tif", "b.tif", "c.tif"), motions, strict=True))
    for name, matrix in truth.items():
        tifffile.imwrite(name, plane.view(matrix))
    return truth


@pytest.fixture
def scans(smmseg, head):
    """Write t1.nii.gz and, on a grid of other size and direction, t2.nii.gz. Return the motion."""
    matrix, other = head.motion(5, 2, -3, 1), np.diag([1.6, 1.6, 1.6, 1])
    other[:3, 3] = -34, -42, -36
    nibabel.save(nibabel.Nifti1Image(head.view(), head.to_point), "t1.nii.gz")
    nibabel.save(nibabel.Nifti1Image(head.view(matrix, other, (42, 41, 39)), other), "t2.nii.gz")
    return matrix


@pytest.fixture
def geotiff():
    """Write a GeoTIFF of 30 m pixels whose corner is at an easting and northing."""

    def write(name, values, east=500_000.0, north=4_000_000.0, **options):
        tags = [
            (33550, "d", 3, (30.0, 30.0, 0.0)),
            (33922, "d", 6, (0, 0, 0, east, north, 0)),
            (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
        ]
        tifffile.imwrite(name, values, extratags=tags, photometric="minisblack", **options)

    return write


@pytest.fixture
def stored():
    """Return the content of a folder's transforms.json."""
    return lambda folder="smmseg-out": json.loads(Path(folder, "transforms.json").read_bytes())
