# yaml-language-server: $schema=../resource/model.schema.json
# Is the robot stuck: told to drive or to turn, but not doing so?
# Wheels that spin on the spot fool their own odometry. To catch that on a straight line too,
# remap odom to an estimate that does not come from the wheels.

states: [stuck, free]
prior: {stuck: 0.01, free: 0.99}
period: 0.1                     # seconds: the clock ends a step this often
dwell: {stuck: 5, free: 120}    # mean seconds in each state

signals:                        # numbers for the sensors below; they have no likelihood
  asked_speed: &command         # an anchor, so that the next one can share these keys
    topic: cmd_vel
    type: geometry_msgs/msg/Twist  # or TwistStamped, with twist.linear and twist.angular.z
    field: norm(linear)
    per_step: hold              # the last message counts in every step, at any publishing rate
    timeout: 0.5                # until it is this many seconds old,
    empty: 0                    # and from then on the robot is not being told to move
  asked_turn:
    <<: *command
    field: abs(angular.z)
  speed:
    topic: odom
    type: nav_msgs/msg/Odometry
    field: norm(twist.twist.linear)
    per_step: hold
    timeout: 1.0                # with no `empty`, it is stale after this
  turn:
    topic: imu
    type: sensor_msgs/msg/Imu
    field: norm(angular_velocity)  # the same however the IMU is mounted
    per_step: hold
    timeout: 1.0

sensors:
  not_driving:                  # in how many of the last ten steps it was far slower than asked
    value: count(last(asked_speed > 0.02 and speed < 0.3 * asked_speed, 10))
    bins: [9]                   # fewer than nine is just getting up to speed
    likelihood:
      stuck: [0.4, 0.6]
      free: [0.99, 0.01]
  not_turning:
    value: count(last(asked_turn > 0.1 and turn < 0.3 * asked_turn, 10))
    bins: [9]
    likelihood:
      stuck: [0.6, 0.4]
      free: [0.99, 0.01]

decisions:
  stuck:                        # published as ~/decisions/stuck
    states: [stuck]
    enter: 0.9
    exit: 0.2
    when_stale: true            # and true while the odometry or the IMU is stale
