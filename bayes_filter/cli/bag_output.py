"""A replay as an MCAP bag of the node's topics."""

import heapq
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import compress, islice
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from bayes_filter.arrays import Array, Floats, Ints, slices
from bayes_filter.files import replacing
from bayes_filter.inference.numerics import TINY
from bayes_filter.model.channels import SECOND
from bayes_filter.offline.replay import Replay

NODE = "/bayes_filter"
MAX_NAMED_STATES = 1000

# A pip install has no msg folder. A test keeps these equal to the files.
DEFINITIONS = {
    "bayes_filter/msg/Belief": """
        std_msgs/Header header
        string[] states
        float64[] probabilities
        string most_likely
        float64 entropy
    """,
    "bayes_filter/msg/ObjectBelief": """
        string id
        float64[] probabilities
        string most_likely
        bool[] decisions
    """,
    "bayes_filter/msg/Objects": """
        std_msgs/Header header
        string[] states
        string[] decisions
        ObjectBelief[] objects
    """,
}

_BOOL = "std_msgs/msg/Bool"
_LATEST = (1 << 31) * SECOND - 1  # that a stamp can hold
_NUMBERS = 1 << 20  # probabilities that are serialized at a time

BagEntry = tuple[int, str, str, bytes]  # its stamp, topic, type and data
TopicBatch = tuple[str, str, list[bytes]]  # its name and type, and a message for each of some steps


def write_bag(results: Sequence[Replay], path: Path) -> None:
    """The sequences follow each other in the bag's own time. Headers have the steps' times."""
    with replacing(path) as draft, draft.open("wb") as file:
        writer = Writer(file)
        writer.start("ros2")
        messages = _Messages()

        @cache
        def schema(name: str) -> int:
            return int(writer.register_schema(name, "ros2msg", messages.definition(name)))

        @cache
        def channel(topic: str, type_name: str) -> int:
            return writer.register_channel(f"{NODE}/{topic}", "cdr", schema(type_name))

        earliest = 0
        for result in results:
            unit = SECOND if result.times.origin is None else 1  # a step with no time takes one
            first, last = (result.times.ends[[0, -1]] * unit).tolist()
            shift = max(earliest - first, 0)
            earliest = last + shift + 1
            in_order = heapq.merge(
                messages.in_steps(result, unit),
                messages.between_steps(result, unit),
                key=itemgetter(0),
            )
            for stamp, topic, type_name, data in in_order:
                writer.add_message(channel(topic, type_name), stamp + shift, data, stamp + shift)
        writer.finish()  # type: ignore[no-untyped-call]


def _listed(states: Sequence[str]) -> list[str]:
    return list(states) if len(states) <= MAX_NAMED_STATES else []


class _Messages:
    def __init__(self) -> None:
        self._store = get_typestore(Stores.ROS2_HUMBLE)
        for name, text in DEFINITIONS.items():
            self._store.register(get_types_from_msg(text, name))

    def definition(self, type_name: str) -> bytes:
        return self._store.generate_msgdef(type_name, ros_version=2)[0].encode()

    def in_steps(self, result: Replay, unit: int) -> Iterator[BagEntry]:
        stamps = result.times.ends[result.steps] * unit
        numbers_per_step = max(result.beliefs.size // max(len(stamps), 1), 1)
        for steps in slices(len(stamps), max(1, _NUMBERS // numbers_per_step)):
            topics = list(self._topics(result, steps, stamps[steps]))
            for place, stamp in enumerate(stamps[steps].tolist()):
                for topic, type_name, data in topics:
                    yield stamp, topic, type_name, data[place]

    def between_steps(self, result: Replay, unit: int) -> Iterator[BagEntry]:
        """The changes of decisions that no step shows, as when the only sensor turns stale."""
        moments = np.array([each.time for each in result.changes], np.int64)
        is_new = result.between.holds(result.times.seconds(moments)) & ~np.isin(
            moments, result.times.ends[result.steps]
        )
        for change in compress(result.changes, is_new):
            data = self._data(_BOOL, change.answer)
            yield change.time * unit, f"decisions/{change.decision}", _BOOL, data

    def _topics(self, result: Replay, steps: slice, stamps: Ints) -> Iterator[TopicBatch]:
        for name, answers in result.step_answers.items():
            yield self._plain(f"decisions/{name}", _BOOL, answers[steps], (False, True))
        if result.scene:
            yield self._objects(result, steps, stamps)
            return
        model, beliefs, states = result.model, result.beliefs[steps], result.states[steps]
        yield self._beliefs("belief", model.states, beliefs, states, stamps)
        for name, marginal in model.marginals(beliefs).items():
            own = model.variables[name]
            yield self._beliefs(f"marginals/{name}", own, marginal, marginal.argmax(axis=1), stamps)
        yield self._plain("state", "std_msgs/msg/String", states, model.states)
        layout = self._make("std_msgs/msg/MultiArrayLayout", [], 0)
        type_name = "std_msgs/msg/Float64MultiArray"
        vectors = np.ascontiguousarray(beliefs)
        yield "probabilities", type_name, [self._data(type_name, layout, each) for each in vectors]

    def _plain(
        self, topic: str, type_name: str, places: Array, values: Sequence[object]
    ) -> TopicBatch:
        data = {at: self._data(type_name, values[at]) for at in np.unique(places).tolist()}
        return topic, type_name, [data[at] for at in places.tolist()]

    def _beliefs(
        self, topic: str, states: Sequence[str], beliefs: Floats, best: Ints, stamps: Ints
    ) -> TopicBatch:
        type_name = "bayes_filter/msg/Belief"
        listed = _listed(states)
        entropies = abs((beliefs * np.log2(np.maximum(beliefs, TINY))).sum(axis=1))
        rows = zip(
            stamps.tolist(),
            np.ascontiguousarray(beliefs),
            best.tolist(),
            entropies.tolist(),
            strict=True,
        )
        data = [
            self._data(type_name, self._header(stamp), listed, belief, states[state], entropy)
            for stamp, belief, state, entropy in rows
        ]
        return topic, type_name, data

    def _objects(self, result: Replay, steps: slice, stamps: Ints) -> TopicBatch:
        model, tracks, type_name = result.model, result.readings.tracks, "bayes_filter/msg/Objects"
        assert tracks and not isinstance(result.row_steps, slice)
        own = np.arange(result.readings.count)[result.steps][steps]
        bounds = result.row_steps.searchsorted([*own, own[-1] + 1])
        rows = slice(bounds[0], bounds[-1])
        answers = np.array([each[rows] for each in result.decisions.values()], bool)
        fields = zip(
            tracks.names[tracks.ids[result.rows][rows]],
            np.ascontiguousarray(result.beliefs[rows]),
            [model.states[state] for state in result.states[rows].tolist()],
            answers.reshape(len(answers), bounds[-1] - bounds[0]).T.copy(),
            strict=True,
        )
        objects = (self._make("bayes_filter/msg/ObjectBelief", *each) for each in fields)
        names = _listed(model.states), list(model.decisions)
        data = [
            self._data(type_name, self._header(stamp), *names, list(islice(objects, count)))
            for stamp, count in zip(stamps.tolist(), np.diff(bounds).tolist(), strict=True)
        ]
        return "objects", type_name, data

    def _header(self, stamp: int) -> Any:
        time = self._make("builtin_interfaces/msg/Time", *divmod(min(stamp, _LATEST), SECOND))
        return self._make("std_msgs/msg/Header", time, "")

    def _make(self, type_name: str, *fields: Any) -> Any:
        return self._store.types[type_name](*fields)

    def _data(self, type_name: str, *fields: object) -> bytes:
        return bytes(self._store.serialize_cdr(self._make(type_name, *fields), type_name))
