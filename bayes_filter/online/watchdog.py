"""Which sensors are stale, going by the readings that counted. Times are nanoseconds."""

from collections.abc import Mapping, Sequence
from statistics import median_low

from bayes_filter.model import decisions as rules
from bayes_filter.model.model import Model
from bayes_filter.model.objects import TOO_MANY
from bayes_filter.model.steps import holds_for_ever, longest_timeout, read_for
from bayes_filter.online.clocks import Monitor
from bayes_filter.online.health import Health, Log, Watched
from bayes_filter.online.step import BEGINNING, NO_MESSAGE, Measurement, Reading, Step

_EVIDENCE = "\0evidence"  # the timer of the unwatched sensors; no sensor can have this name


def health_of(model: Model, log: Log) -> Health:
    """With a part for each channel."""
    inputs, parts = model.inputs, {}
    borrowed = dict.fromkeys(rules.unwatched_sensors(model), longest_timeout(inputs))
    borrowed |= inputs.value_timeouts
    for name, channel in inputs.channels.items():
        if channel.value is not None:
            parts[name] = Watched(None, borrowed.get(name), inputs=read_for(inputs, name))
            continue
        is_expected = name in inputs.observed and channel.is_read and channel.per_step != "hold"
        topic = channel.source.topic if channel.source else None
        parts[name] = Watched(topic, channel.timeout_ns, is_expected and not channel.timeout)
    health = Health(parts, log)
    health.needs_clock = bool(inputs.period)
    health.clock_advice = ", or give the sensor 'stamp: arrival', which cannot see a real delay"
    return health


class Watchdog:
    """Keeps two things in each step, so that they are corrected with it.

    `expiries` has the last moment, by `Monitor.elapsed`, at which each timer has not run out.
    `last_counted` has a stamp for some channels, with the last few intervals between such stamps.
    """

    def __init__(self, model: Model, clock: Monitor) -> None:
        self._model, self._inputs, self._clock = model, model.inputs, clock
        self._values = {n: model.inputs.value_timeouts[n] for n in rules.watched_values(model)}
        self._unwatched = rules.unwatched_sensors(model)
        self.timeouts = dict(model.inputs.timeouts)  # of each timer
        if self._unwatched:
            self.timeouts[_EVIDENCE] = longest_timeout(model.inputs)

    def note(self, step: Step, readings: Sequence[Reading]) -> None:
        """These are the usable readings of a step that has just been worked out."""
        timeouts, values = self.timeouts, self._values
        step.expiries = expiries = {**step.expiries}
        for name, _, measurement in readings:
            if name in timeouts:
                until = measurement.captured + timeouts[name]
                if name not in expiries or until > expiries[name]:
                    expiries[name] = until
        if values:
            counted = {name: (step.end, ()) for name, _, _ in readings if name in values}
            step.last_counted = {**step.last_counted, **counted}
        elif self._unwatched:
            latest = {name: measurement for name, _, measurement in readings}
            self._note_intervals(step)
            for sensor in latest.keys() & self._unwatched:
                for name in read_for(self._inputs, sensor):
                    if latest.get(name, NO_MESSAGE) is not NO_MESSAGE:  # an `empty` is no evidence
                        until = self._evidence_expiry(step, name, latest[name])
                        expiries[_EVIDENCE] = max(until, expiries.get(_EVIDENCE, until))

    def stale(self, step: Step, expiries: Mapping[str, int]) -> list[str]:
        """The sensors and signals that are stale now, if this is the newest step."""
        now, elapsed, stale = self._clock.now, self._clock.elapsed, []
        for name in self.timeouts:
            if not (now and name in expiries and expiries[name] >= elapsed):
                stale += self._unwatched if name == _EVIDENCE else [name]
        for name, timeout in self._values.items():
            if name not in step.last_counted or step.end > step.last_counted[name][0] + timeout:
                stale.append(name)
        if step.objects and BEGINNING < step.end <= step.objects.full_until:
            stale.append(TOO_MANY)
        return stale

    def time_left(self, expiries: Mapping[str, int]) -> int:
        """Until a timer may next run out.

        One that has run out could be renewed at once, and run out again a timeout later.
        """
        elapsed = self._clock.elapsed
        return min(
            expiries[name] + 1 - elapsed if expiries.get(name, BEGINNING) >= elapsed else timeout
            for name, timeout in self.timeouts.items()
        )

    def _note_intervals(self, step: Step) -> None:
        step.last_counted = known = {**step.last_counted}
        for measurement in step.measurements:
            for name in measurement.readings:
                last, intervals = known.setdefault(name, (measurement.stamp, [0]))
                if measurement.stamp > last:
                    intervals = [*intervals, measurement.stamp - last][-rules.KEPT_INTERVALS :]
                    known[name] = measurement.stamp, intervals

    def _evidence_expiry(self, step: Step, name: str, measurement: Measurement) -> int:
        """Until when a channel's reading in a step keeps the unwatched sensors fresh."""
        if not holds_for_ever(self._inputs.channels[name]):
            captured = measurement.captured
        elif self._inputs.period:
            captured = step.end - self._clock.now + self._clock.elapsed
        else:
            captured = max((each.captured for each in step.measurements), default=BEGINNING)
        usual = median_low(step.last_counted[name][1]) if name in step.last_counted else 0
        return captured + int(rules.evidence_timeout(self._inputs, name, usual))
