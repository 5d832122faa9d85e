"""The umbrella world, with a pretend detector. Try: ros2 topic echo /bayes_filter/belief"""

from pathlib import Path

from launch.actions import IncludeLaunchDescription
from launch_ros.actions import Node

from launch import LaunchDescription


def generate_launch_description():
    models = {
        "model": "package://bayes_filter/config/umbrella.yaml",
        "classifier": "package://bayes_filter/config/fruit.yaml",
    }
    filter_launch = str(Path(__file__).with_name("bayes_filter.launch.py"))
    return LaunchDescription(
        [
            IncludeLaunchDescription(filter_launch, launch_arguments=models.items()),
            Node(package="bayes_filter", executable="demo_detector", output="screen"),
        ]
    )
