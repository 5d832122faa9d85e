"""Discrete state estimation: an exact Bayes filter and a naive Bayes classifier."""

import pkgutil

# The build generates bayes_filter.msg and bayes_filter.srv in another folder.
__path__ = pkgutil.extend_path(__path__, __name__)

from bayes_filter.errors import BayesFilterError, DataError, LimitError, ModelError, SetAsideWarning
from bayes_filter.model.filter import Filter, FilterBank
from bayes_filter.model.inputs import Actions, Sensor
from bayes_filter.model.kinds import Binned, Categorical, Gaussian, Scores
from bayes_filter.model.loading import load
from bayes_filter.model.model import Decision, Model
from bayes_filter.model.text import Text

__all__ = [
    "Actions",
    "BayesFilterError",
    "Binned",
    "Categorical",
    "DataError",
    "Decision",
    "Filter",
    "FilterBank",
    "Gaussian",
    "LimitError",
    "Model",
    "ModelError",
    "Scores",
    "Sensor",
    "SetAsideWarning",
    "Text",
    "load",
]
