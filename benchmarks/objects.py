"""A frame of tracked detections, beside a plain node's dict of numpy filters. Needs vision_msgs."""

import tempfile
import time
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import numpy as np
from bayes_filter.msg import ObjectBelief, Objects
from rclpy.serialization import deserialize_message, serialize_message

from bayes_filter import load
from bayes_filter.online.tracker import tracker_for
from bayes_filter.ros.common.messages import describe
from bayes_filter.ros.filter.messages import ObjectsMessage
from benchmarks.timing import agree, compare

TYPE = "vision_msgs/msg/Detection2DArray"
STATES = ["person", *(f"class{number}" for number in range(1, 8))]
FRAME = 33_333_333  # nanoseconds
FRAMES = 80


def the_model():
    text = (Path(__file__).parents[1] / "config" / "tracked_class.yaml").read_text()
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        text = text.replace("[car, truck, person, bicycle]", str(STATES))
        print(text.replace("expire: 2.0", "expire: 2.0, most: 2000"), file=file, flush=True)
        return load(file.name)


def frames(objects, scores):
    """Each detection scores its likeliest classes. In each frame, one track in a hundred is new."""
    from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

    random, ids, fresh = np.random.default_rng(0), list(range(objects)), count(objects)
    message = Detection2DArray()
    for _ in ids:
        message.detections.append(
            Detection2D(results=[ObjectHypothesisWithPose() for _ in range(scores)])
        )
    for _ in range(FRAMES):
        ids = [next(fresh) if random.random() < 0.01 else id_ for id_ in ids]
        for id_, detection in zip(ids, message.detections, strict=True):
            detection.id, shares = str(id_), random.dirichlet(1 + 8 * (np.arange(8) == id_ % 8))
            for result, state in zip(detection.results, (-shares).argsort(), strict=False):
                result.hypothesis.class_id = STATES[state]
                result.hypothesis.score = float(shares[state])
        yield serialize_message(message)


def ours(model):
    tracker, message = tracker_for(model, lambda _: None), ObjectsMessage(model, "")
    read, times = model.sensors["detector"].reader(TYPE, describe), count(10**18, FRAME)

    def step(frame):
        now = next(times)
        tracker.receive("tracks", now, now, [("detector", read(frame))])
        return message.fill(tracker, now)

    return step


def plain():
    """config/tracked_class.yaml, written by hand."""
    filters, times = {}, count(10**18, FRAME)
    prior, T = np.full(8, 1 / 8), 0.99 * np.eye(8) + 0.01 / 8

    def step(frame):
        now = next(times)
        for id_ in [id_ for id_, (_, seen, _) in filters.items() if now - seen > 2e9]:
            del filters[id_]
        for detection in frame.detections:
            said = {r.hypothesis.class_id: r.hypothesis.score for r in detection.results}
            rest = (1 - sum(said.values())) / max(8 - len(said), 1)
            scores = np.array([said.get(state, rest) for state in STATES])
            belief, _, person = filters.get(detection.id, (prior, 0, True))
            belief = belief @ T * (0.98 * scores + 0.02 / 8)
            belief /= belief.sum()
            filters[detection.id] = belief, now, bool(belief[0] >= (0.2 if person else 0.9))
        objects = [
            ObjectBelief(
                id=id_,
                probabilities=belief.tolist(),
                most_likely=STATES[belief.argmax()],
                decisions=[person],
            )
            for id_, (belief, _, person) in filters.items()
        ]
        return Objects(states=STATES, decisions=["person"], objects=objects)

    return step


def time_frames(objects, scores):
    from vision_msgs.msg import Detection2DArray

    # Each side gets a frame that has just been decoded, so the caches are as cold as in a node.
    steps, times = (ours(the_model()), plain()), []
    for data in frames(objects, scores):
        results = []
        for step in steps:
            started = time.perf_counter()
            frame = deserialize_message(data, Detection2DArray)
            decoded = time.perf_counter()
            results.append(step(frame))
            done = time.perf_counter()
            serialize_message(results[-1])
            times.append([done - decoded, time.perf_counter() - started])
            del frame
        agree(*([each.probabilities for each in result.objects] for result in results))
    (own, own_whole), (peer, peer_whole) = np.median(np.reshape(times, (-1, 2, 2)), axis=0)
    compare(f"a frame of {objects:,} objects with {scores} scores each", own, {"plain": peer})
    compare("  with rclpy's decoding and encoding", own_whole, {"plain": peer_whole})


def run():
    if not find_spec("vision_msgs"):
        print("skipped: vision_msgs is not installed")
        return
    for objects, scores in (200, 1), (1000, 1), (200, 8), (1000, 8):
        time_frames(objects, scores)
