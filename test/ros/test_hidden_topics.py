"""A service's events and an action's feedback are topics like any other."""

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from pytest import approx
from rclpy.action import ActionClient, ActionServer
from rclpy.qos import qos_profile_services_default
from std_srvs.srv import SetBool

from bayes_filter import ModelError
from bayes_filter.ros.common.messages import message_class

MODEL = """
states: [rain, dry]
transition: [[0.7, 0.3], [0.3, 0.7]]
sensors:
  umbrella:
    topic: {}
    type: {}
    field: {}
    bins: [0.5]
    likelihood: [[0.1, 0.9], [0.8, 0.2]]
"""


def test_a_services_events(robot, write):
    introspection = pytest.importorskip("rclpy.service_introspection", reason="new in Iron")
    client = robot.node.create_client(SetBool, "open")
    state = introspection.ServiceIntrospectionState.CONTENTS
    client.configure_introspection(robot.node.get_clock(), qos_profile_services_default, state)
    source = "open/_service_event", "std_srvs/srv/SetBool_Event", "request[0].data"
    robot.start(write("model.yaml", MODEL.format(*source)))
    robot.until(lambda: robot.beliefs[1:], lambda: client.call_async(SetBool.Request(data=True)))
    assert robot.beliefs[1].probabilities[0] == approx(9 / 11)


def test_an_actions_feedback(robot, write):
    action = pytest.importorskip("example_interfaces.action").Fibonacci

    def count(goal):
        goal.publish_feedback(action.Feedback(sequence=[0, 1]))
        goal.succeed()
        return action.Result()

    server = ActionServer(robot.node, action, "count", count)
    client = ActionClient(robot.node, action, "count")
    kind = "example_interfaces/action/Fibonacci_FeedbackMessage"
    source = "count/_action/feedback", kind, "feedback.sequence[-1]"
    robot.start(write("model.yaml", MODEL.format(*source)))
    robot.until(lambda: robot.beliefs[1:], lambda: client.send_goal_async(action.Goal()))
    assert robot.beliefs[1].probabilities[0] == approx(9 / 11)
    client.destroy()
    server.destroy()


def test_a_service_itself_is_no_message_but_its_parts_are_named():
    with pytest.raises(ModelError, match=r"choose from: .*std_srvs/srv/SetBool_Request"):
        message_class("std_srvs/srv/SetBool")
