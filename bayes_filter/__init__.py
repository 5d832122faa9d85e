"""Discrete state estimation: an exact Bayes filter and a naive Bayes classifier."""

import importlib
import pkgutil
from typing import TYPE_CHECKING, Any

# The build generates bayes_filter.msg and bayes_filter.srv in another folder.
__path__ = pkgutil.extend_path(__path__, __name__)

from bayes_filter.errors import BayesFilterError, DataError, LimitError, ModelError, SetAsideWarning
from bayes_filter.model.channels import Actions, Sensor, Signal
from bayes_filter.model.filter import Filter, FilterBank
from bayes_filter.model.inputs import Objects
from bayes_filter.model.model import Model
from bayes_filter.model.spec import Decision
from bayes_filter.modelfile.loading import load
from bayes_filter.sensors import Binned, Categorical, Gaussian, Kind, Scores, Text, register

if TYPE_CHECKING:
    from bayes_filter.learning.clusters import cluster
    from bayes_filter.learning.em import em, em_step
    from bayes_filter.learning.extraction import extract
    from bayes_filter.learning.fit import fit
    from bayes_filter.learning.hypotheses import Hypotheses
    from bayes_filter.learning.metrics import evaluate
    from bayes_filter.modelfile.saving import save
    from bayes_filter.offline.inspect import inspect
    from bayes_filter.offline.results import replay, simulate

# These load on first use, so that the node starts without them.
_LATER = {
    "Hypotheses": "learning.hypotheses",
    "cluster": "learning.clusters",
    "em": "learning.em",
    "em_step": "learning.em",
    "evaluate": "learning.metrics",
    "extract": "learning.extraction",
    "fit": "learning.fit",
    "inspect": "offline.inspect",
    "replay": "offline.results",
    "save": "modelfile.saving",
    "simulate": "offline.results",
}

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
    "Hypotheses",
    "Kind",
    "LimitError",
    "Model",
    "ModelError",
    "Objects",
    "Scores",
    "Sensor",
    "SetAsideWarning",
    "Signal",
    "Text",
    "cluster",
    "em",
    "em_step",
    "evaluate",
    "extract",
    "fit",
    "inspect",
    "load",
    "register",
    "replay",
    "save",
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name == "recordings":
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _LATER:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name)
