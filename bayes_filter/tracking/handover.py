"""What a new model takes over from the one that it replaces."""

from dataclasses import replace

import numpy as np

from bayes_filter.model.inputs import Inputs
from bayes_filter.tracking.decisions import UNDECIDED, Verdict
from bayes_filter.tracking.step import Event, Reading
from bayes_filter.tracking.tracker import Tracker


def hand_over(old: Tracker, new: Tracker, *, same_states: bool) -> None:
    """A sensor that reads the same source keeps its held reading.

    If the states are the same, the belief goes on. So does a decision that watches the same
    states, and so do the windows of `last` if their meaning is unchanged. Timed sensors are stale
    until they are heard again.
    """
    new.simulated = old.simulated
    new.tick(old.now)
    new.freshness.go_on_from(old.freshness)
    new.streams |= {topic: old.streams[topic] for topic in new.streams.keys() & old.streams.keys()}
    before, after = old.model.inputs.channels, new.model.inputs.channels
    kept = {name for name in before if name in after and before[name].source == after[name].source}

    def read_again(event: Event, names: set[str]) -> Event:
        values = [(name, value) for name, value in event.values if name in names]
        return replace(event, values=values, readings=new.encode(values))

    held: dict[str, Reading] = {}
    for name, (_, _, event) in old.held().items():
        if name in kept and after[name].per_step == "hold":
            again = read_again(event, {name})
            held |= {own: (own, reading, again) for own, reading in again.readings}
    new.reset(held)
    if not same_states:
        return

    newest = old.window.newest()
    if newest.span:
        new.set_belief(newest.belief)
        if _windows(old.model.inputs) == _windows(new.model.inputs):
            new.window.newest().past = newest.past
    new.window.newest().verdicts = [_verdict(old, new, name) for name in new.model.decisions]
    for event in old.waiting.events:
        if event.topic in new.streams:
            new.take(read_again(event, kept))


def _windows(inputs: Inputs) -> object:
    """All that the contents of a model's windows depend on."""
    channels = [
        (name, each.value, each.source, each.per_step)
        for name, each in inputs.channels.items()
        if name in inputs.operands
    ]
    return channels, inputs.period, inputs.trigger_topic()


def _verdict(old: Tracker, new: Tracker, name: str) -> Verdict:
    decisions = old.model.decisions
    if name in decisions and np.array_equal(
        decisions[name].states, new.model.decisions[name].states
    ):
        return old.window.newest().verdicts[list(decisions).index(name)]
    return UNDECIDED
