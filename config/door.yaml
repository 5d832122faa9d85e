# yaml-language-server: $schema=../resource/model.schema.json
# Is the door open? The robot can look, and it can push.
# The numbers are those of Thrun, Burgard and Fox, "Probabilistic Robotics".

states: [open, closed]
transition: identity            # left alone, it stays as it is

actions:                        # an action's table replaces the one above in its step
  topic: door_command
  type: std_msgs/msg/String
  values: [push, wait]          # wait has no table of its own, so it gets the one above
  transition:
    push:
      open: {open: 1}           # in a mapping, what is left out is 0
      closed: {open: 0.8, closed: 0.2}

sensors:
  camera:
    topic: door_seen
    type: std_msgs/msg/String
    values: [open, closed]
    likelihood:                 # a row per state, a column per value
      open: [0.6, 0.4]
      closed: [0.2, 0.8]
