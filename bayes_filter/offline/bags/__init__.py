"""Bags, in any of rosbag2's formats or ROS 1's."""
