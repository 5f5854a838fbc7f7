"""SimpleITK with Mattes mutual information on three levels."""

import SimpleITK as sitk  # noqa: N813
from pairwise import PointMap, main


def read(path: str) -> sitk.Image:
    image = sitk.ReadImage(path, sitk.sitkFloat32)
    if image.GetDimension() == 2:
        image.SetSpacing((1, 1))
    return image


def register(fixed: sitk.Image, moving: sitk.Image, model: str) -> PointMap:
    axes = fixed.GetDimension()
    rigid = sitk.Euler3DTransform if axes == 3 else sitk.Euler2DTransform
    first = sitk.AffineTransform(axes) if model == "affine" else rigid()
    first.SetCenter(fixed.TransformContinuousIndexToPhysicalPoint([n / 2 for n in fixed.GetSize()]))
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsMattesMutualInformation(32)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentage(0.02 if axes == 3 else 0.25, seed=1)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(2.0, 1e-3, 200, gradientMagnitudeTolerance=1e-8)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([4, 2, 1])
    method.SetSmoothingSigmasPerLevel([2, 1, 0])
    method.SetInitialTransform(first)
    try:
        return method.Execute(fixed, moving).TransformPoint
    except RuntimeError:  # It lost the overlap, and its last transform counts as a failure.
        return first.TransformPoint


main(read, register)
