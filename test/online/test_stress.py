"""Seeded runs that mix every mishap, judged by what truly happened to the messages."""

import random
from collections import Counter, deque

from support.tracking import Run, ns

from bayes_filter.online.state_file import Checkpoint, fingerprint

TOPICS = ["laser", "sonar"]
NEAR, FAR, UNUSABLE = 0.3, 3.0, float("nan")
TIMEOUT = 1.0
BEAT = 0.125  # seconds between a sensor's messages


def random_model(draw):
    """`stop` is the first decision and `latch` the second. Any state's name may change."""
    danger = draw.choice(["blocked", "blocked", "taken"])
    text = f"""
states: [{danger}, clear]
prior: {draw.choice([[0.5, 0.5], [0.001, 0.999]])}
transition: {draw.choice([[[0.95, 0.05], [0.05, 0.95]], [[0.9, 0.1], [0.001, 0.999]]])}
{draw.choice(["period: 0.1", "period: 1.5", "trigger: laser", "trigger: sonar"])}
decisions:
  stop: {{states: {danger}, enter: 0.8, exit: 0.2, when_stale: true}}
  latch: {{states: {danger}, enter: 0.9, exit: 0, when_stale: true}}
sensors:
"""
    for topic in TOPICS:
        per_step = draw.choice(["all", "all", "latest", "min", "hold"])
        keys = f"topic: {topic}, per_step: {per_step}, timeout: {TIMEOUT}"
        text += f"  {topic}: {{{keys}, bins: [1], likelihood: [[0.8, 0.2], [0.1, 0.9]]}}\n"
    return text


class Sender:
    """A driver, its clock, and the queue between it and the node."""

    def __init__(self):
        self.state, self.delay, self.offset = "well", 0.01, 0.0
        self.queue, self._last = deque(), None

    def suffer(self, draw):
        match draw.choice(["delay", "clock", "dead", "frozen", *["well"] * 4]):
            case "delay":
                self.delay = draw.choice([0.4, 1.5, 3, 30])
            case "clock":
                self.offset = draw.choice([-5, -1.5, -900, 1.5, 900])
            case "well":
                self.state, self.delay, self.offset = "well", 0.01, 0.0
                self.queue.clear()
            case state:
                self.state = state

    def send(self, now, value):
        if self.state == "well":
            # A steady delay on another clock looks like that clock's offset, so it is excused.
            self._last = now + self.offset, value, now if -25 < self.offset <= 0 else None
        if self.state != "dead" and self._last:
            self.queue.append((now + self.delay, *self._last))


class World:
    def __init__(self, draw, models, path):
        self.draw, self.models, self.path = draw, models, path
        self.senders = {topic: Sender() for topic in TOPICS}
        self.now, self.scene, self.is_closed = 10_000.0, FAR, False
        self.run, self.checkpoint = self.new_node()
        self.forget_readings()

    def new_node(self):
        run = Run(self.draw.choice(self.models), start=self.now, simulated=False)
        return run, Checkpoint(self.path, run.tracker, fingerprint(run.tracker.model))

    def forget_readings(self):
        self.captured = dict.fromkeys(TOPICS, 0.0)  # of the newest usable one that the node got
        self.heard, self.has_seen_clear = set(), False

    def respawn(self):
        self.checkpoint.flush()
        self.run, self.checkpoint = self.new_node()
        self.checkpoint.restore(lambda _: None)
        self.run.tracker.resume(ns(self.now))
        self.forget_readings()

    def swap(self):
        old = self.run.tracker
        self.run, self.checkpoint = self.new_node()
        same_states = fingerprint(old.model) == fingerprint(self.run.tracker.model)
        self.run.tracker.take_over(old, same_states=same_states)

    def reset(self):
        self.run.tracker.reset()
        self.is_closed = False

    def reactivate(self):
        self.run.tracker.resume(ns(self.now))

    def change_scene(self):
        self.scene = self.draw.choice([NEAR, FAR, FAR])

    def harm_a_sender(self):
        self.senders[self.draw.choice(TOPICS)].suffer(self.draw)

    def beat(self):
        draw, self.now = self.draw, self.now + BEAT
        if draw.random() < 0.12:
            mishaps = [self.respawn, self.swap, self.reset, self.reactivate, self.change_scene]
            draw.choice([*mishaps, self.change_scene, *[self.harm_a_sender] * 5])()
        self.run.tracker.tick(ns(self.now))
        for topic, sender in self.senders.items():
            sender.send(self.now - 0.02, self.scene if draw.random() < 0.95 else UNUSABLE)
            while sender.queue and sender.queue[0][0] <= self.now:
                _, stamp, value, captured = sender.queue.popleft()
                self.run.send(topic, stamp, value, now=self.now)
                if value in (NEAR, FAR) and (topic, stamp) not in self.heard:
                    self.heard.add((topic, stamp))
                    self.captured[topic] = max(self.captured[topic], captured or self.now)
                    self.has_seen_clear |= value == FAR


def test_it_clears_only_on_fresh_readings_and_a_closed_latch_stays_closed(model_of, tmp_path):
    draw, seen = random.Random(0), Counter()
    models = [model_of(random_model(draw)) for _ in range(24)]
    for seed in range(40):
        world = World(random.Random(seed), models, tmp_path / f"{seed}.npz")
        for beat in range(400):
            world.beat()
            (stop, latch), where = world.run.answers, (seed, beat)
            if not (stop and latch):
                assert world.now - min(world.captured.values()) <= TIMEOUT + 1e-6, where
                assert world.has_seen_clear, where
            assert latch or not world.is_closed, where
            world.is_closed |= latch and bool(world.run.belief >= 0.9)
            seen.update(clear=not stop, open=not latch, closed=world.is_closed and not stop)
    assert min(seen.values()) > 500, seen  # so it was not just always true
