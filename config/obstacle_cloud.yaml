# yaml-language-server: $schema=../resource/model.schema.json
# Is the way ahead blocked? Counts a 3D lidar's points in a box in front of the robot.
# Fit the box to your robot: clear of its body and of the floor, and far enough out that an
# obstacle is still in it before it is too close for the lidar to see.

states: [blocked, clear]

transition:                     # from one cloud to the next
  blocked: {blocked: 0.95, clear: 0.05}
  clear: {blocked: 0.05, clear: 0.95}

sensors:
  lidar:
    topic: points
    type: sensor_msgs/msg/PointCloud2
    frame: base_link            # the box is on the robot, however the lidar is mounted
    box: {x: [0.2, 1.0], y: [-0.3, 0.3], z: [0.05, 1.5]}  # metres; the reading is the points in it
    bins: [20]                  # fewer than 20 may be dust or noise
    likelihood:                 # a row per state: P(few), P(many)
      blocked: [0.2, 0.8]
      clear: [0.95, 0.05]
    timeout: 1.0                # a cloud with no valid point is no reading, so it goes stale too

decisions:
  stop:
    states: [blocked]
    enter: 0.8
    exit: 0.2
    when_stale: true            # stop while the lidar is dead or blind
