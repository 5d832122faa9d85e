"""Numbers, symbols and text -> likelihoods. Each kind of sensor has a module."""

from bayes_filter.sensors.binned import Binned
from bayes_filter.sensors.categorical import Categorical
from bayes_filter.sensors.gaussian import Gaussian
from bayes_filter.sensors.history import History
from bayes_filter.sensors.kind import Kind, Numeric
from bayes_filter.sensors.registry import KINDS, register
from bayes_filter.sensors.scores import Scores
from bayes_filter.sensors.tabular import Tabular
from bayes_filter.sensors.text import Text, tokenise
from bayes_filter.sensors.value_types import (
    NUMBERS,
    STATISTICS,
    UNDECLARED,
    Encoded,
    ValueType,
    factorise,
)
from bayes_filter.sensors.weights import BeliefWeights, LabelWeights, Weights

__all__ = [
    "KINDS",
    "NUMBERS",
    "STATISTICS",
    "UNDECLARED",
    "BeliefWeights",
    "Binned",
    "Categorical",
    "Encoded",
    "Gaussian",
    "History",
    "Kind",
    "LabelWeights",
    "Numeric",
    "Scores",
    "Tabular",
    "Text",
    "ValueType",
    "Weights",
    "factorise",
    "register",
    "tokenise",
]
