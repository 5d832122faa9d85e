"""Numbers, symbols and text -> likelihoods."""

from bayes_filter.sensors.encoding import NUMBERS, Encoded, Kind, Unfitted, factorise
from bayes_filter.sensors.kinds import Binned, Categorical, Gaussian, Scores, Tabular
from bayes_filter.sensors.text import Text, tokenise

__all__ = [
    "NUMBERS",
    "Binned",
    "Categorical",
    "Encoded",
    "Gaussian",
    "Kind",
    "Scores",
    "Tabular",
    "Text",
    "Unfitted",
    "factorise",
    "tokenise",
]
