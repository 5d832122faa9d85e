"""Make messages and bags with rosbags."""

import numpy as np
import pytest

pytest.importorskip("rosbags")
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

STORE = get_typestore(Stores.ROS2_JAZZY)
# The shape of vision_msgs, which ROS's core lacks.
DEFINITIONS = {
    "vision_msgs/msg/ObjectHypothesis": "string class_id\nfloat64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis",
    "vision_msgs/msg/Detection2D": "ObjectHypothesisWithPose[] results\nstring id",
    "vision_msgs/msg/Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
for name, text in DEFINITIONS.items():
    STORE.register(get_types_from_msg(text, name))


def make(name, *values, **fields):
    return STORE.types[name.replace("/", "/msg/")](*values, **fields)


def header(seconds=0, frame=""):
    stamp = make("builtin_interfaces/Time", *divmod(round(seconds * 1e9), 10**9))
    return make("std_msgs/Header", stamp, frame)


def temperature(value, seconds=0):
    return make("sensor_msgs/Temperature", header(seconds), float(value), 0.0)


def scan(ranges, first=0.0, increment=0.1):
    limits, values = (0.1, 10.0), np.array(ranges, np.float32)
    angles = [np.float32(angle).item() for angle in (first, 0, increment)]
    return make("sensor_msgs/LaserScan", header(), *angles, 0.0, 0.0, *limits, values, values[:0])


_DATATYPES = "i1 u1 i2 u2 i4 u4 f4 f8".split()


def cloud(points, frame="", seconds=0, row_padding=0):
    """`points` is a structured array of one or two dimensions, or else rows of x, y and z."""
    if not getattr(points, "dtype", np.dtype(float)).names:
        points = np.array(points, "f4").reshape(-1, 3).view([(axis, "f4") for axis in "xyz"]).T
    points = np.atleast_2d(points)
    fields = [
        make("sensor_msgs/PointField", name, offset, _DATATYPES.index(kind.str[1:]) + 1, 1)
        for name, (kind, offset) in points.dtype.fields.items()
    ]
    is_big = any(kind.str[0] == ">" for kind, _ in points.dtype.fields.values())
    rows = _padded_rows(points, row_padding)
    layout = *points.shape, fields, is_big, points.itemsize, rows.shape[1]
    return make("sensor_msgs/PointCloud2", header(seconds, frame), *layout, rows.ravel(), False)


def image(pixels, encoding, seconds=0, row_padding=0):
    rows = _padded_rows(pixels, row_padding)
    layout = *pixels.shape[:2], encoding, int(pixels.dtype.str[0] == ">"), rows.shape[1]
    return make("sensor_msgs/Image", header(seconds), *layout, rows.ravel())


def _padded_rows(array, padding):
    rows = np.frombuffer(array.tobytes(), np.uint8).reshape(len(array), array[0].nbytes)
    return np.pad(rows, [(0, 0), (0, padding)], constant_values=255)


def detections(*found, seconds=0):
    """Each of `found` is one detection's {class: score}."""

    def detection(number, scores):
        hypotheses = [make("vision_msgs/ObjectHypothesis", *pair) for pair in scores.items()]
        results = [make("vision_msgs/ObjectHypothesisWithPose", each) for each in hypotheses]
        return make("vision_msgs/Detection2D", results, str(number))

    listed = [detection(*each) for each in enumerate(found)]
    return make("vision_msgs/Detection2DArray", header(seconds), listed)


def backwards(child):
    """What /tf_static says of a frame that faces the robot's back."""
    turn = make("geometry_msgs/Quaternion", 0.0, 0.0, 1.0, 0.0)
    pose = make("geometry_msgs/Transform", make("geometry_msgs/Vector3", 0.0, 0.0, 0.0), turn)
    link = make("geometry_msgs/TransformStamped", header(0, "base_link"), child, pose)
    return make("tf2_msgs/TFMessage", [link])


def write_bag(path, messages, storage="MCAP", compression=None):
    """`messages` holds (topic, seconds received, message). `compression` is FILE or MESSAGE."""
    writer = Writer(path, version=9, storage_plugin=StoragePlugin[storage])
    if compression:
        writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for topic, received, message in messages:
            kind = message.__msgtype__
            if (topic, kind) not in connections:
                connections[topic, kind] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(connections[topic, kind], round(received * 1e9), serialized(message))
    return path


def serialized(message):
    return bytes(STORE.serialize_cdr(message, message.__msgtype__))


def write_mcap(path, messages, schemas=None, **options):
    """One file, by MCAP's own writer, which takes the `options`.

    A message may be bytes, where `schemas` gives its topic's (type, language, definition), and
    perhaps then the messages' encoding.
    """
    mcap_writer = pytest.importorskip("mcap.writer")
    options["compression"] = mcap_writer.CompressionType[options.get("compression", "NONE")]
    with path.open("wb") as file:
        writer, channels = mcap_writer.Writer(file, **options), {}
        writer.start("ros2")
        for topic, received, message in messages:
            if topic not in channels:
                kind, language, text, *encoding = (schemas or {}).get(topic) or _schema(message)
                schema = writer.register_schema(kind, language, text.encode())
                channels[topic] = writer.register_channel(topic, *encoding or ["cdr"], schema)
            data = message if isinstance(message, bytes) else serialized(message)
            writer.add_message(channels[topic], round(received * 1e9), data, 0)
        writer.finish()
    return path


def _schema(message):
    kind = message.__msgtype__
    return kind, "ros2msg", STORE.generate_msgdef(kind, ros_version=2)[0]
