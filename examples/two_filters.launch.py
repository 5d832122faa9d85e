"""Include bayes_filter's launch file twice: ros2 launch examples/two_filters.launch.py"""

from ament_index_python import get_package_share_path
from launch.actions import GroupAction, IncludeLaunchDescription

from launch import LaunchDescription


def include_filter(**arguments):
    path = get_package_share_path("bayes_filter") / "launch" / "bayes_filter.launch.py"
    # Without a group, one include's arguments would carry over to the next.
    return GroupAction([IncludeLaunchDescription(str(path), launch_arguments=arguments.items())])


def generate_launch_description():
    models = "package://bayes_filter/config"
    return LaunchDescription(
        [
            include_filter(name="obstacle", namespace="front", model=f"{models}/obstacle.yaml"),
            include_filter(name="weather", model=f"{models}/umbrella.yaml"),
        ]
    )
