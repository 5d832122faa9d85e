"""ROS messages -> readings, live and from bags alike."""
