"""Find the robot on a map, and show the belief in RViz if asked."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, GroupAction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from bayes_filter.ros.launching import Parameter, node_launch
from bayes_filter.ros.localizer.parameters import PARAMETERS
from launch import LaunchDescription

RVIZ_FILE = Path(__file__).parents[1] / "config" / "grid_localizer.rviz"


def generate_launch_description():
    arguments = {name: Parameter(type(value), about) for name, (value, about) in PARAMETERS.items()}
    localizer = node_launch("grid_localizer", "grid_localizer", arguments)
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=LaunchConfiguration("namespace", default=""),
        arguments=["-d", str(RVIZ_FILE)],
        parameters=[{"use_sim_time": LaunchConfiguration("use_sim_time", default="false")}],
        condition=IfCondition(LaunchConfiguration("rviz")),
    )
    wanted = DeclareLaunchArgument("rviz", default_value="false", description="true to open RViz.")
    # RViz goes first. If it is missing, launch gives up and leaves running what it had started.
    return LaunchDescription([GroupAction([wanted, rviz]), *localizer.entities])
