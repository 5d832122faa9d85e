"""What a message says of tracked objects, and what a decision makes of them all.

The node and `replay` both use these rules.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Ints
from bayes_filter.errors import BadReading
from bayes_filter.model.channels import Channel
from bayes_filter.model.decisions import Verdict, answer
from bayes_filter.model.readings import OnSetAside
from bayes_filter.model.spec import Decision

MAX_ID_LENGTH = 1000
NO_ID = f"its id is empty, or is over {MAX_ID_LENGTH:,} characters"
TOO_MANY = "too many objects"  # stands among the stale sensors


class Detections(NamedTuple):
    """One channel's usable readings in one message. An id may come more than once."""

    ids: list[str]
    readings: Array


def is_id(text: str) -> bool:
    return 0 < len(text) <= MAX_ID_LENGTH


def encode_detections(
    name: str, channel: Channel, read: tuple[list[str], Any], report: OnSetAside
) -> Detections | None:
    """From what `Channel.reader` gave. None if the message does not keep the channel fresh.

    An empty array does. One whose elements are all wrong or NaN does not, since that is how a
    broken tracker would look like an empty scene.
    """
    ids, values = read
    elements, wrong = len(ids), 0
    if "" in ids or max(map(len, ids), default=0) > MAX_ID_LENGTH:
        has_id = list(map(is_id, ids))
        report(name, wrong := has_id.count(False), NO_ID)
        values = values[has_id] if isinstance(values, np.ndarray) else [*compress(values, has_id)]
        ids = list(compress(ids, has_id))
    if isinstance(values, list):
        for error in (each for each in values if isinstance(each, BadReading)):
            report(name, 1, str(error))
        are_wrong = [isinstance(v, BadReading) or (type(v) is float and v != v) for v in values]
        values = [None if bad else each for each, bad in zip(values, are_wrong, strict=True)]
        wrong += sum(are_wrong)
    encoded = channel.input_type.encode_all(values)
    if encoded.bad:
        report(name, encoded.bad, encoded.problem)
    if elements and wrong + encoded.bad == elements:
        return None
    usable = ids if encoded.usable is None else compress(ids, encoded.usable.tolist())
    return Detections(list(usable), encoded.readings)


def object_answers(decision: Decision, verdicts: Verdict, seen: Bools, is_stale: Any) -> Bools:
    """Each object's own answer. An undecided one gives `when_stale` only while it is seen.

    Otherwise every false track would hold up the robot until it expired.
    """
    return np.asarray(answer(decision, Verdict(verdicts.value, verdicts.decided | ~seen), is_stale))


def overall(decision: Decision, verdicts: Verdict, seen: Bools, steps: Ints, count: int) -> Verdict:
    """The scene's verdict in each of `count` steps, from those of the objects in these `steps`."""
    needed = np.maximum(np.bincount(steps, minlength=count), 1) if decision.over == "all" else 1
    value, said = (
        np.bincount(steps, truths, count) >= needed
        for truths in (verdicts.value, object_answers(decision, verdicts, seen, False))
    )
    return Verdict(value, said == value)


def cause(
    decision: Decision, ids: Sequence[str], was: Bools, now: Bools, is_new: Bools
) -> int | None:
    """The place of an object whose own answer turned the scene's in a step, if there is one.

    `was` and `now` are the answers of that step's objects. One that `is_new` had none before.
    """
    needs_all = decision.over == "all"
    said = bool(now.all() and len(now)) if needs_all else bool(now.any())
    # A newcomer changes nothing by saying false to "any", nor by saying true to "all".
    before = np.where(is_new, needs_all and not is_new.all(), was)
    turned = np.flatnonzero((now == said) & (before != said)).tolist()
    return min(turned, key=ids.__getitem__, default=None)
