"""Run one bayes_filter node. Include this as often as you need filters."""

from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction
from launch.substitutions import TextSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

ARGUMENTS = {
    "model": ("", "The model file: a path or a package:// URL. Needed unless params_file sets it."),
    "classifier": ("", "Another model for ~/classify."),
    "name": ("bayes_filter", "The node's name."),
    "namespace": ("", "Its namespace, in which the model's topics resolve."),
    "use_sim_time": ("", "true to take the time from /clock."),
    "autostart": ("", "false to wait for a lifecycle manager."),
    "params_file": ("", "A ROS parameter file. The arguments above overrule it."),
}
PARAMETER_TYPES = {"model": str, "classifier": str, "use_sim_time": bool, "autostart": bool}


def make_node(context):
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    parameters = {
        name: ParameterValue([TextSubstitution(text=given[name])], value_type=kind)
        for name, kind in PARAMETER_TYPES.items()
        if given[name]
    }
    return [
        Node(
            package="bayes_filter",
            executable="bayes_filter_node",
            name=given["name"],
            namespace=given["namespace"],
            parameters=[each for each in (given["params_file"], parameters) if each],
            output="screen",
        )
    ]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    # In a group, so that these defaults do not leak into the launch file that includes this one.
    return LaunchDescription([GroupAction([*arguments, OpaqueFunction(function=make_node)])])
