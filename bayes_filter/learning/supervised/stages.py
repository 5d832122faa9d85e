"""What `fit` learns beside the prior and T: the sensors, their history, and how to temper them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.learning.supervised import history as past
from bayes_filter.learning.supervised import joint_fit, sensor_fit
from bayes_filter.learning.supervised.joint_fit import Advance
from bayes_filter.learning.supervised.learned import Learned
from bayes_filter.learning.supervised.move_counts import MoveCounts
from bayes_filter.learning.supervised.sensor_recipes import Feature
from bayes_filter.learning.supervised.subsample import Subsample
from bayes_filter.learning.supervised.tempering import Tuner, Tuning
from bayes_filter.learning.training_set import TrainingSet
from bayes_filter.model.description import Description
from bayes_filter.model.inputs import Sensor
from bayes_filter.sensors import Kind, Unfitted

STAGES = len(joint_fit.PENALTIES) + 4  # that a progress bar counts
_FEWEST_STEPS = 30  # with fewer, nothing can be held out
_HISTORY_GAIN = 0.01  # the share of the filter's loss that history has to save


@dataclass(frozen=True)
class Found:
    """The sensors' numbers, and what `fit` reports of how they were chosen."""

    kinds: Mapping[str, Kind]
    weights: Mapping[str, float]
    history: Mapping[str, str] = field(default_factory=dict)  # the added sensors' values
    jointly: bool = False  # whether tables were fitted together
    loss: float | None = None  # of `classify`, held out
    tuning: Tuning | None = None

    def written_into(self, outline: Description, tidy: Callable[[Floats], Floats]) -> Description:
        """`tidy` rounds the tables that are new."""
        added = {name: Sensor(Unfitted(), value=value) for name, value in self.history.items()}
        sensors = {}
        for name, sensor in {**outline.sensors, **added}.items():
            kind = self.kinds[name]
            if kind is not sensor.kind:
                kind = kind.rounded(tidy)
            sensors[name] = replace(sensor, kind=kind, weight=self.weights[name])
        tuning = self.tuning
        weight, forget = (tuning.evidence_weight, tuning.forget) if tuning else (1.0, 0.0)
        return replace(outline, sensors=sensors, evidence_weight=weight, forget=forget)


def plain(features: Mapping[str, Feature]) -> Found:
    """The textbook's estimates."""
    kinds = {name: each.recipes[0](None) for name, each in features.items()}
    return Found(kinds, {name: each.plain_weight for name, each in features.items()})


def default(
    outline: Description,
    features: Mapping[str, Feature],
    examples: TrainingSet,
    moved: MoveCounts | None,
    advance: Advance,
    *,
    history: bool,
    taken: Collection[str],
) -> Found:
    """Sensors that use `last` are fitted after the others, since `classify` goes without them.

    `taken` are the names that an added sensor must not have.
    """
    sample = Subsample.of(examples, len(features))
    if np.count_nonzero(sample.fitted) < _FEWEST_STEPS:
        return plain(features)
    remembering = {n: each for n, each in features.items() if n in outline.inputs.values.with_past}
    present = {name: each for name, each in features.items() if name not in remembering}
    classifier = sensor_fit.learn(present, sample, Learned.nothing(sample), advance)
    learned = sensor_fit.learn(remembering, sample, classifier, advance)

    tuning, values = None, dict[str, str]()
    if moved and examples.in_time_order:
        tuner = Tuner(sample, moved, learned.held_out)
        tuning = tuner.tune(learned.held_out)
        advance()
        if history and not remembering and sample.allows_joint_fit:
            added, offered = past.learn(outline, sample, learned, taken, advance)
            better = tuner.tune(learned.held_out + added.held_out) if offered else tuning
            if better.cost < tuning.cost * (1 - _HISTORY_GAIN) - sample.luck:
                learned, values, tuning = learned + added, offered, better
        advance()
    loss = sample.loss(classifier.held_out)
    return Found(learned.kinds, learned.weights, values, classifier.jointly, loss, tuning)
