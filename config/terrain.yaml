# yaml-language-server: $schema=../resource/model.schema.json
# What are we driving on? Vibration tells. The numbers are made up: fit them to your robot.

states: [tile, carpet, gravel]
period: 0.5                     # seconds in a step: about 100 IMU messages
dwell: {tile: 60, carpet: 60, gravel: 30}  # mean seconds on each

sensors:
  bounce:
    topic: imu
    type: sensor_msgs/msg/Imu
    field: linear_acceleration.z
    per_step: std               # the reading is the spread of a step's values
    gaussian:                   # of that spread on each terrain, in m/s²
      tile: {mean: 0.35, std: 0.12}
      carpet: {mean: 0.15, std: 0.08}
      gravel: {mean: 1.4, std: 0.5}
    timeout: 1.0                # seconds of silence after which it is stale
