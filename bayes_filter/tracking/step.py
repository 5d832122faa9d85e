"""A live step: the messages that fall in it, and what they come to."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from bayes_filter.inference.belief import Belief
from bayes_filter.signals import Past
from bayes_filter.tracking.decisions import Verdict

BEGINNING = -(1 << 63)  # the end of the step before the first

by_stamp, by_end = attrgetter("stamp"), attrgetter("end")


@dataclass(slots=True, eq=False)
class Event:
    """A message, as readings. Times are nanoseconds."""

    topic: str
    stamp: int
    stamped: bool  # by its sender
    arrival: int
    made: int  # when its readings were new, on the clock that `Freshness` keeps
    values: Sequence[tuple[str, Any]]  # each channel's, as the message gave it
    readings: list[tuple[str, Any]]  # those that are usable, encoded


Reading = tuple[str, Any, Event]  # a channel, its reading, and the message that it rests on


@dataclass(slots=True, eq=False)
class Step:
    """All but `end` and `events` is worked out from the step before, and never changed in place."""

    end: int
    events: list[Event]
    # Two lists: the sensors that counted, and their readings. Thousands of steps are kept, so a
    # pair for each reading would keep the garbage collector busy.
    counted: Sequence[Sequence[Any]] = ()
    forgets: bool = False  # whether any reading counted; `counted` is cleared in a final step
    aside: Counter[tuple[str, str]] | None = None  # by channel and problem

    belief: Belief = field(init=False)
    span: int = field(init=False)  # steps since the one before; 0 until a message starts time
    actions: Sequence[Any] = field(init=False)
    held: Mapping[str, Reading] = field(init=False)  # each held channel's last, however old
    expiries: Mapping[str, int] = field(init=False)  # of the timed sensors; see `Freshness`
    valued: Mapping[str, int] = field(init=False)  # where each timed `value` last counted
    verdicts: Sequence[Verdict] = field(init=False)
    past: Past | None = field(init=False)  # what the windows of `last` hold

    def going_on(self, end: int) -> Step:
        """A step with no events, in which all stands as it does in this one."""
        step = Step(end, [])
        step.take_from(self)
        return step

    def take_from(self, other: Step) -> None:
        self.belief, self.span, self.actions = other.belief, other.span, ()
        self.held, self.expiries, self.verdicts = other.held, other.expiries, other.verdicts
        self.past, self.valued = other.past, other.valued
