"""What is settled before fitting: a `Description`, from a model, a skeleton or a table's header."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace

from bayes_filter.errors import ModelError, unknown
from bayes_filter.model.description import UNKNOWN, Description
from bayes_filter.model.model import Model
from bayes_filter.modelfile import loading
from bayes_filter.sensors import KINDS, Text, Unfitted
from bayes_filter.sensors.text import MODELS


def read_outline(start: Model | str | os.PathLike[str]) -> Description:
    """Its transition is None only for a whole model that has no use for time: a classifier."""
    if isinstance(start, Model):
        outline = start.description
    else:
        root = loading.read(start)
        if "variables" in root:
            raise root["variables"].error("fit does not learn 'variables'; list the joint 'states'")
        root["sensors"]  # there has to be something to fit
        outline = loading.describe(root, skeleton=True)
    unfitted = any(isinstance(each.kind, Unfitted) for each in outline.sensors.values())
    if unfitted or outline.period or outline.trigger or outline.actions:
        return _filtering(outline)
    return outline


def with_period(outline: Description, period: float | None) -> Description:
    return outline if period is None else _filtering(replace(outline, period=period, trigger=None))


def with_kinds(outline: Description, kinds: Mapping[str, str]) -> Description:
    """Overrule these sensors' kinds, and forget their values, edges and weights."""
    choices = {"auto": Unfitted()}
    choices |= {name: Unfitted(kind) for name, kind in KINDS.items() if kind.has_numbers}
    choices |= {model: Unfitted(Text, model=model) for model in MODELS}
    sensors = dict(outline.sensors)
    for name, kind in kinds.items():
        if name not in sensors:
            raise ModelError(unknown("sensor", name, sensors))
        if kind not in choices:
            raise ModelError(unknown("kind", kind, choices))
        sensors[name] = replace(sensors[name], kind=choices[kind], weight=1.0)
    return replace(outline, sensors=sensors, fixed_weights=outline.fixed_weights - set(kinds))


def _filtering(outline: Description) -> Description:
    return replace(outline, transition=UNKNOWN) if outline.transition is None else outline
