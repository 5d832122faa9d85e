"""What the package's launch files share: one node, with its name, parameters and remappings."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription


class Parameter(NamedTuple):
    """A parameter of the node that is a launch argument too. Left empty, it is not set."""

    type: type
    description: str


def node_launch(executable: str, name: str, parameters: Mapping[str, Parameter]) -> Any:
    """The launch description of one of our nodes. `name` is the node's by default."""
    parameters = {**parameters, "use_sim_time": Parameter(bool, "true to take time from /clock.")}
    arguments = {
        **{key: ("", each.description) for key, each in parameters.items()},
        "name": (name, "The node's name."),
        "namespace": ("", "Its namespace, in which its topics resolve."),
        "remappings": ("", "FROM:=TO for topics and services, with spaces or commas between."),
        "params_file": ("", "A ROS parameter file. The arguments above overrule it."),
    }

    def make_node(context: Any) -> list[Any]:
        given = {key: context.launch_configurations[key] for key in arguments}
        values = {
            key: ParameterValue([TextSubstitution(text=given[key])], value_type=each.type)
            for key, each in parameters.items()
            if given[key]
        }
        node = Node(
            package="bayes_filter",
            executable=executable,
            name=given["name"],
            namespace=given["namespace"],
            parameters=[each for each in (given["params_file"], values) if each],
            remappings=_remappings(given["remappings"]),
            output="screen",
        )
        return [node]

    declared = [
        DeclareLaunchArgument(key, default_value=default, description=description)
        for key, (default, description) in arguments.items()
    ]
    # In a group, so that these defaults do not leak into the launch file that includes this one.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=make_node)])])


def _remappings(text: str) -> list[tuple[str, str]]:
    pairs = []
    for rule in re.sub(r"\s*:=\s*", ":=", text).replace(",", " ").split():
        old, _, new = rule.partition(":=")
        if not (old and new):
            raise ValueError(f"remappings: expected FROM:=TO, not {rule!r}")
        pairs.append((old, new))
    return pairs
