"""Start the node and a detector, watch the belief move, and classify one feature vector."""

import subprocess
import sys
import time

import rclpy
from bayes_filter.msg import Belief
from bayes_filter.srv import Classify
from rclpy.qos import DurabilityPolicy, QoSProfile

MODELS = "package://bayes_filter/config"
NODE = [
    *("bayes_filter_node", "--ros-args"),
    *("-p", f"model:={MODELS}/umbrella.yaml"),
    *("-p", f"classifier:={MODELS}/fruit.yaml"),
]


def spin_until(node, done):
    deadline = time.monotonic() + 30
    while not done():
        if time.monotonic() > deadline:
            sys.exit("the node did not answer within 30 s")
        rclpy.spin_once(node, timeout_sec=0.1)


def watch(node, start):
    beliefs = []

    def show(belief):
        beliefs.append(belief)
        rain = belief.probabilities[0]
        print(f"P(rain) {rain:.6f} |{'#' * round(30 * rain):<30}| {belief.most_likely}", flush=True)

    latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    subscription = node.create_subscription(Belief, "bayes_filter/belief", show, latched)
    start(NODE)
    spin_until(node, lambda: beliefs)
    start(["demo_detector"])
    spin_until(node, lambda: len(beliefs) > 8)
    node.destroy_subscription(subscription)


def classify(node):
    client = node.create_client(Classify, "bayes_filter/classify")
    spin_until(node, client.service_is_ready)
    future = client.call_async(Classify.Request(values=["110", "0.058", "yellow"]))
    spin_until(node, future.done)
    answer = future.result()
    print(f"110 g, 5.8 cm wide and yellow: {answer.most_likely} ({answer.confidence:.1%})")


def main():
    processes = []
    rclpy.init()
    try:
        node = rclpy.create_node("demo_watcher")
        watch(node, lambda command: processes.append(subprocess.Popen(command)))
        processes[-1].terminate()
        classify(node)
    except KeyboardInterrupt:
        pass
    finally:
        for process in processes:
            process.terminate()
            process.wait()
        rclpy.try_shutdown()


if __name__ == "__main__":
    main()
