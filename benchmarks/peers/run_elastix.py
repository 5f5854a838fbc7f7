"""elastix with its default parameter maps."""

import itk
from pairwise import PointMap, main


def read(path: str) -> itk.Image:
    image = itk.imread(path, itk.F)
    image.SetSpacing((1, 1))
    return image


def register(fixed: itk.Image, moving: itk.Image, model: str) -> PointMap:
    parameters = itk.ParameterObject.New()
    parameters.AddParameterMap(parameters.GetDefaultParameterMap(model))
    parameters.SetParameter("WriteResultImage", "false")
    method = itk.ElastixRegistrationMethod.New(fixed, moving, parameter_object=parameters)
    method.Update()
    return method.GetCombinationTransform().TransformPoint


main(read, register)
