"""Point clouds and depth images, beside the numpy scripts that people write for them."""

import math
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from rosbags.highlevel import AnyReader
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

import bayes_filter
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.source import Source
from bayes_filter.offline.bags.message_types import describer
from benchmarks.timing import compare, note, seconds

CONFIG = Path(__file__).parents[1] / "config"
STORE = get_typestore(Stores.ROS2_JAZZY)
BOX = {"x": (0.2, 1.0), "y": (-0.3, 0.3), "z": (0.05, 1.5)}
SHIFT = np.array([0.1, 0.0, 0.5])
TURNS = {
    "turned": Rotation.from_euler("z", 0.6),
    "turned and tilted": Rotation.from_euler("xyz", [0.05, 0.25, 2.4]),
}
ROI = {"rows": (200, 280), "columns": (280, 360)}


def make(name, *values):
    return STORE.types[name.replace("/", "/msg/")](*values)


def header(frame):
    return make("std_msgs/Header", make("builtin_interfaces/Time", 0, 0), frame)


def lidar_cloud(count, step):
    """64 rings, in a room 12 m by 8 m with clutter. A tenth of the beams have no return."""
    random = np.random.default_rng(0)
    width = count // 64
    up, around = np.meshgrid(
        np.linspace(-0.4, 0.4, 64), np.linspace(0, math.tau, width), indexing="ij"
    )
    rays = np.stack([np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)], -1)
    with np.errstate(divide="ignore"):
        ranges = (np.where(rays > 0, [6, 4, 2], [-6, -4, -0.5]) / rays).clip(0).min(axis=-1)
    clutter = np.repeat(0.5 * 50 ** random.random(200), width // 200 + 1)[:width]
    points = np.zeros((64, width, step // 4), np.float32)
    points[..., :3] = rays * np.minimum(abs(ranges), clutter)[..., None]
    points[random.random((64, width)) < 0.1, :3] = np.nan
    fields = [make("sensor_msgs/PointField", axis, 4 * n, 7, 1) for n, axis in enumerate("xyz")]
    layout = 64, width, fields, False, step, width * step
    return make("sensor_msgs/PointCloud2", header("lidar"), *layout, as_bytes(points), False)


def depth_image(encoding):
    """A VGA view of a floor and a wall, with holes in patches."""
    random = np.random.default_rng(0)
    metres = np.minimum(4.0, 900 / np.arange(1, 481))[:, None] + random.normal(0, 0.01, (480, 640))
    metres[np.kron(random.random((60, 80)) < 0.1, np.ones((8, 8), bool))] = 0
    pixels = (metres * 1000).astype("u2") if encoding == "16UC1" else metres.astype("f4")
    layout = 480, 640, encoding, 0, pixels.strides[0]
    return make("sensor_msgs/Image", header("camera"), *layout, as_bytes(pixels))


def as_bytes(array):
    return array.view(np.uint8).ravel()


def mounting(turn):
    parts = make("geometry_msgs/Vector3", *SHIFT), make("geometry_msgs/Quaternion", *turn.as_quat())
    pose = make("geometry_msgs/Transform", *parts)
    link = make("geometry_msgs/TransformStamped", header("base_link"), "lidar", pose)
    return make("tf2_msgs/TFMessage", [link])


def reader(message, turn=None, **keys):
    mountings = Mountings()
    mountings.add(mounting(turn) if turn else SimpleNamespace(transforms=[]))
    source, describe = Source("topic", **keys), describer(STORE.fielddefs)
    return value_reader(source, message.__msgtype__, describe, mountings=mountings)


def usual_script(message, matrix):
    """Unpack to n × 3, drop NaN, transform, mask."""
    points = message.data.view(np.float32).reshape(-1, message.point_step // 4)[:, :3].astype(float)
    moved = points[~np.isnan(points).any(axis=1)] @ matrix.T + SHIFT
    lows, highs = np.array(list(BOX.values())).T
    return ((moved >= lows) & (moved <= highs)).all(axis=1).sum()


def careful_script(message, matrix):
    """In float32, an axis at a time, with no rows gathered: NaN fails every test by itself."""
    points = message.data.view(np.float32).reshape(-1, message.point_step // 4)
    (x, y, z), inside = np.ascontiguousarray(points[:, :3].T), True
    for (a, b, c), (low, high), shift in zip(matrix.tolist(), BOX.values(), SHIFT, strict=True):
        along = a * x + b * y + c * z
        inside = inside & (along >= float(low - shift)) & (along <= float(high - shift))
    return np.count_nonzero(inside)


def blas_script(message, matrix):
    """The same as one matrix product, for which x, y and z must be float32 and side by side."""
    points = message.data.view(np.float32).reshape(-1, message.point_step // 4)[:, :3]
    moved, inside = matrix.astype(np.float32) @ points.T, True
    for along, (low, high), shift in zip(moved, BOX.values(), SHIFT.tolist(), strict=True):
        inside = inside & (along >= low - shift) & (along <= high - shift)
    return np.count_nonzero(inside)


def each_afresh(read, message):
    """A reader remembers its last message, so it gets a new one each time."""
    return lambda: read(SimpleNamespace(**vars(message)))


def boxes():
    print("Counting the points in a box")
    for count, step in (130_000, 16), (130_000, 32), (300_000, 16), (3_000_000, 16):
        message = lidar_cloud(count, step)
        for how, turn in TURNS.items():
            read = reader(message, turn, path="count(x)", box=BOX, frame="base_link")
            ours = seconds(each_afresh(read, message), 0.2)
            for script in usual_script, careful_script, blas_script:
                theirs = partial(script, message, turn.as_matrix())
                assert abs(read(message) - theirs()) <= 2 < theirs()  # float32 rounds at the edges
                work = f"{count:,} points of {step} bytes, {how}"
                compare(work, ours, {script.__name__: seconds(theirs, 0.2)})


def depth_script(message, roi, summary):
    is_whole = message.encoding == "16UC1"
    pixels = message.data.view("u2" if is_whole else "f4").reshape(message.height, message.width)
    region = pixels[slice(*roi["rows"]), slice(*roi["columns"])] if roi else pixels
    return summary(region[region > 0] / (1000 if is_whole else 1))


def depths():
    print("\nA VGA depth image")
    summaries = {"min(depth)": np.min, "count(depth < 3)": lambda d: np.count_nonzero(d < 3)}
    for encoding in "16UC1", "32FC1":
        message = depth_image(encoding)
        for field, summary in summaries.items():
            for roi in ROI, None:
                ours = partial(reader(message, path=field, roi=roi), message)
                theirs = partial(depth_script, message, roi, summary)
                assert ours() == theirs()
                work = f"{encoding}, {field}, {'80 by 80' if roi else 'whole'}"
                compare(work, seconds(ours, 0.1), {"a numpy script": seconds(theirs, 0.1)})


def write_bag(path, topic, message, count):
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        static = mounting(TURNS["turned"])
        for name, each, times in ("/tf_static", static, 1), (topic, message, count):
            connection = writer.add_connection(name, each.__msgtype__, typestore=STORE)
            for number in range(1, times + 1):
                stamp = message.header.stamp
                stamp.sec, stamp.nanosec = divmod(number * 50_000_000, 10**9)
                data = STORE.serialize_cdr(each, each.__msgtype__)
                writer.write(connection, number * 50_000_000, data)


def only_read(path):
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            bag.deserialize(data, connection.msgtype)


def bags():
    print("\nReplaying a bag")
    kinds = {
        "obstacle_cloud": ("/points", lidar_cloud(130_000, 16)),
        "obstacle_depth": ("/depth/image_rect", depth_image("16UC1")),
    }
    for name, (topic, message) in kinds.items():
        for count in 30, 300:
            with tempfile.TemporaryDirectory() as folder:
                write_bag(path := Path(folder, "bag"), topic, message, count)
                replay = partial(bayes_filter.replay, CONFIG / f"{name}.yaml", path)
                reading = {"only reading it with rosbags": seconds(partial(only_read, path))}
                compare(f"{name}.yaml on {count} messages", seconds(replay), reading)
                tracemalloc.start()
                replay()
                note("  the most memory", f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
                tracemalloc.stop()


def run():
    boxes()
    depths()
    bags()
