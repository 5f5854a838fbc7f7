"""The one EM engine: every method, any number of axes, segmentation and registration.

Data has shape (D, *grid) and class fields (K, *grid). Equation numbers are those of
docs/mathematics.md.
"""

from smmseg.mixture.blur import Blur, fit_blurred
from smmseg.mixture.components import Components
from smmseg.mixture.em import Expectation, Fit, Mixture, Model, expect, fit, maximise
from smmseg.mixture.pixels import Pixels, largest
from smmseg.mixture.priors import MarkovField, Prior, Proportions, TemplateMean
from smmseg.mixture.start import fuzzy_c_means, quantile_centres
from smmseg.mixture.template import Template
from smmseg.mixture.window import Window

__all__ = [
    "Blur",
    "Components",
    "Expectation",
    "Fit",
    "MarkovField",
    "Mixture",
    "Model",
    "Pixels",
    "Prior",
    "Proportions",
    "Template",
    "TemplateMean",
    "Window",
    "expect",
    "fit",
    "fit_blurred",
    "fuzzy_c_means",
    "largest",
    "maximise",
    "quantile_centres",
]
