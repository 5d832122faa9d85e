# yaml-language-server: $schema=../resource/model.schema.json
# What colour is each traffic light? Two cameras see the same lights, and name them by the map's ids.

states: [red, amber, green]
period: 0.1                     # the cameras are not in step, so a clock is
transition:                     # a light goes round in one direction
  red: {red: 0.995, green: 0.005}
  amber: {amber: 0.97, red: 0.03}
  green: {green: 0.995, amber: 0.005}
forget: 0.001                   # but may be switched out of turn
objects: {expire: 1.0}

sensors:
  wide: &camera                 # readings with the same id go to the same filter
    topic: wide/lights
    type: vision_msgs/msg/Detection2DArray
    each: detections
    id: id
    field: results[*].hypothesis.score
    key: class_id
    error_rate: 0.2             # a light is only a few pixels across
    timeout: 0.5
  narrow:
    <<: *camera                 # as above, but for these keys
    topic: narrow/lights
    error_rate: 0.05

decisions:
  go:                           # only if some light is in view, all are green, and both cameras work
    {states: [green], enter: 0.95, exit: 0.6, over: all, when_stale: false}
