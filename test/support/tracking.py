"""Drive the live tracker with no ROS, and place the same messages as a recording's."""

import numpy as np

from bayes_filter.model.readings import encode_column
from bayes_filter.offline.steps import TimeSeries, place
from bayes_filter.online.tracker import tracker_for


def ns(seconds):
    return round(seconds * 1e9)


class Run:
    """A tracker, driven in seconds. Each topic has one channel, of the same name."""

    def __init__(self, model, start=100, simulated=True):
        self.estimates, self.changes, self.logged = [], [], []
        self.said = {}  # the belief and the decisions, as published at each step's end
        self.tracker = tracker_for(
            model, self._note, self.changes.append, lambda _, text: self.logged.append(text)
        )
        self.tracker.simulated = simulated
        self.tracker.resume(ns(start))

    def _note(self, step):
        self.estimates.append(step.belief.probabilities[0])
        self.said[step.end] = step.belief.probabilities, self.tracker.answers

    def send(self, topic, stamp, value, now=None):
        now = self.tracker.now if now is None else ns(now)
        self.tracker.receive(topic, ns(stamp), now, [(topic, value)])

    def tick(self, now):
        self.tracker.tick(ns(now))
        return self.belief

    @property
    def belief(self):
        self.tracker.update()
        return self.tracker.step.belief.probabilities[0]

    @property
    def answers(self):
        self.tracker.update()
        return self.tracker.answers

    @property
    def stale(self):
        self.tracker.update()
        return self.tracker.stale

    def status(self, name, uptime=0.0):
        self.tracker.poll(uptime)
        return next(s for s in self.tracker.health.report(self.tracker.now) if s.name == name)


def replayed(model, messages):
    all_series = {}
    for topic in model.inputs.topics:
        own = [(ns(stamp), value) for name, stamp, value in messages if name == topic]
        column = encode_column(topic, model.inputs.channels[topic].input_type, [v for _, v in own])
        all_series[topic] = TimeSeries(
            np.array([stamp for stamp, _ in own], np.int64), {topic: column}
        )
    return place(
        model.inputs, list(all_series.values()), all_series.get(model.inputs.trigger_topic())
    )


def deliver(run, messages):
    """(topic, arrival, stamp, value) in order, with every tick that the node's timer would give."""
    tracker = run.tracker
    for topic, arrival, stamp, value in messages:
        while (due := tracker.next_tick()) and due <= ns(arrival):
            tracker.tick(due)
        run.send(topic, stamp, value, now=arrival)
    while tracker.model.period and tracker.edge <= ns(arrival):
        tracker.tick(tracker.next_tick())
