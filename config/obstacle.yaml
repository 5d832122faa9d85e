# yaml-language-server: $schema=../resource/model.schema.json
# Is the way ahead blocked? A steady answer from a flickering laser.

states: [blocked, clear]        # with no prior, they start equally likely

transition:                     # from one scan to the next; a row per state we come from
  blocked: {blocked: 0.95, clear: 0.05}
  clear: {blocked: 0.05, clear: 0.95}

sensors:
  laser:
    topic: scan                 # in the node's namespace
    type: sensor_msgs/msg/LaserScan
    field: ranges               # where in the message the values are
    sector: [-0.26, 0.26]       # only the beams within 15° of straight ahead, in radians
    frame: base_link            # the robot's ahead, however /tf_static says the laser is mounted
    reduce: min                 # the nearest of them is the reading
    bins: [1.0]                 # metres: near is below 1, and far is the rest or no return
    likelihood:                 # a row per state: P(near), P(far)
      blocked: [0.8, 0.2]
      clear: [0.1, 0.9]
    timeout: 1.0                # seconds of silence after which the laser is stale

decisions:
  stop:                         # published as ~/decisions/stop
    states: [blocked]           # watches the total of these
    enter: 0.8                  # true once it reaches this
    exit: 0.2                   # false once it falls below this
    when_stale: true            # and true while the laser is stale
