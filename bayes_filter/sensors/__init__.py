"""Numbers, symbols and text -> likelihoods. Each kind of sensor has a module."""

from bayes_filter.sensors.binned import Binned
from bayes_filter.sensors.categorical import Categorical
from bayes_filter.sensors.distinct import factorise
from bayes_filter.sensors.gaussian import Gaussian
from bayes_filter.sensors.kind import Encoded, Kind
from bayes_filter.sensors.numeric import NUMBERS, STATISTICS, Numeric
from bayes_filter.sensors.registry import KINDS, register
from bayes_filter.sensors.scores import Scores
from bayes_filter.sensors.tabular import Tabular
from bayes_filter.sensors.text import Text
from bayes_filter.sensors.unfitted import Unfitted
from bayes_filter.sensors.weights import BeliefWeights, LabelWeights, Weights
from bayes_filter.sensors.words import tokenise

__all__ = [
    "KINDS",
    "NUMBERS",
    "STATISTICS",
    "BeliefWeights",
    "Binned",
    "Categorical",
    "Encoded",
    "Gaussian",
    "Kind",
    "LabelWeights",
    "Numeric",
    "Scores",
    "Tabular",
    "Text",
    "Unfitted",
    "Weights",
    "factorise",
    "register",
    "tokenise",
]
