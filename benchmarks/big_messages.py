"""The node on a 3D lidar's clouds and a depth camera's images, at the rates that they come."""

import time
from array import array

import numpy as np
from bayes_filter.msg import Belief
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, PointCloud2, PointField

from benchmarks.driver import driving, our_node
from benchmarks.node import OBSTACLE, stamped_now
from benchmarks.timing import duration, note

SECONDS = 5


def cloud(count=130_000):
    points = np.random.default_rng(0).normal(0, 5, (count, 4)).astype("<f4")
    names = enumerate(["x", "y", "z", "intensity"])
    message = PointCloud2(height=1, width=count, point_step=16, row_step=16 * count)
    message.fields = [
        PointField(name=name, offset=4 * place, datatype=PointField.FLOAT32, count=1)
        for place, name in names
    ]
    message.data = array("B", points.tobytes())
    return message


def depth_image():
    millimetres = np.random.default_rng(0).integers(0, 5000, (480, 640), "<u2")
    message = Image(height=480, width=640, encoding="16UC1", step=1280)
    message.data = array("B", millimetres.tobytes())
    return message


def stream(work, model, topic, message, rate, qos):
    with driving(our_node(OBSTACLE.with_name(model))) as driver:
        driver.await_beliefs(1)
        publisher, data = driver.publisher(type(message), topic, qos), serialize_message(message)
        started, cpu, heard, delays = time.perf_counter(), driver.cpu(), driver.heard, []
        for number in range(1, SECONDS * rate + 1):
            publisher.publish(stamped_now(data))
            driver.wait(max(1e-6, started + number / rate - time.perf_counter()))
            stamp = deserialize_message(driver.newest, Belief).header.stamp
            age = time.time() - stamp.sec - stamp.nanosec / 1e9
            delays.append(age - (time.perf_counter() - driver.heard_at))
        note(f"{work}: CPU, of one core", f"{(driver.cpu() - cpu) / SECONDS:.1%}")
        note("  beliefs", f"{driver.heard - heard} of {SECONDS * rate}")
        note("  from a stamp to its belief, median", duration(np.median(delays)))
        note("  memory", f"{driver.megabytes():.0f} MB")


def run():
    for name, qos in ("reliable", 5), ("best effort", qos_profile_sensor_data):
        stream(f"clouds, {name}", "obstacle_cloud.yaml", "points", cloud(), 20, qos)
        stream(f"depth, {name}", "obstacle_depth.yaml", "depth/image_rect", depth_image(), 30, qos)
