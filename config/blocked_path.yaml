# yaml-language-server: $schema=../resource/model.schema.json
# Is the path blocked? A laser, two rangers and a bumper, each at its own rate.

states: [blocked, clear]
prior: {blocked: 0.1, clear: 0.9}
period: 0.1                     # seconds: the clock ends a step this often
dwell: {blocked: 3, clear: 20}  # mean seconds in each state, in place of a transition table

sensors:
  laser:
    topic: scan
    type: sensor_msgs/msg/LaserScan
    sector: [-0.35, 0.35]       # radians; the reading is the nearest return within them
    frame: base_link            # from the robot's front, however the laser is mounted
    per_step: min               # a step's scans count as one, however fast they come
    bins: [0.5, 1.0]            # metres; a column of the likelihood for each of three bins
    likelihood:
      blocked: [0.6, 0.3, 0.1]
      clear: [0.02, 0.13, 0.85]
    timeout: 1.0                # seconds of silence after which it is stale

  left: &ranger                 # an anchor, so that the right one can share these keys
    topic: left_sensor
    type: sensor_msgs/msg/Range
    field: range
    per_step: min
    weight: 0.5                 # the two see much the same, so each counts half
    bins: [0.14]
    likelihood:
      blocked: [0.5, 0.5]
      clear: [0.03, 0.97]
    timeout: 1.0
  right:
    <<: *ranger
    topic: right_sensor

  bumper:
    topic: bumper
    type: std_msgs/msg/Bool
    per_step: hold              # it publishes only on change, so its last word keeps counting
    values: [true, false]
    likelihood:
      blocked: [0.1, 0.9]
      clear: [1.0e-8, 0.99999999]  # so one touch outweighs all that the others can say

decisions:
  blocked:                      # published as ~/decisions/blocked
    states: [blocked]
    enter: 0.9                  # true once P(blocked) reaches this
    exit: 0.2                   # false once it falls below this
    when_stale: true            # and true while any sensor is stale
