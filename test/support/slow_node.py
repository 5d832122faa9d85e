"""The node as if on a slow computer, the same on any machine and with no CPU spent."""

import sys

from bayes_filter.msg import Belief

from support.live import LATCHED

_PROGRAM = """
import time
from bayes_filter.ros.__main__ import main
from bayes_filter.ros.filter.running import TopicReader

receive = TopicReader.receive
TopicReader.receive = lambda *message: (receive(*message), time.sleep({seconds}))
main()
"""


def start_slow(robot, model, seconds, **parameters):
    """As `robot.start`, with a node that takes this much longer over each message."""
    arguments = ["--ros-args", "-r", f"__ns:={robot.namespace}", "-p", f"model:={model}"]
    arguments += [word for pair in parameters.items() for word in ("-p", "{}:={}".format(*pair))]
    robot.process = robot.run(sys.executable, "-c", _PROGRAM.format(seconds=seconds), *arguments)
    robot.beliefs = robot.listen("bayes_filter/belief", Belief, LATCHED)
    robot.until(lambda: robot.beliefs)
