# yaml-language-server: $schema=../resource/model.schema.json
# Two things at once: a door, and a person who can come or go only while it is open.

period: 1.0                     # seconds in a step

variables:                      # in place of states; each is published as ~/marginals/NAME
  door:
    states: [open, closed]
    transition: {open: [0.9, 0.1], closed: [0.2, 0.8]}
  person:
    states: [present, absent]
    prior: {present: 0.2, absent: 0.8}
    given: [door, person]       # their values a step ago, nested in this order; default: itself
    transition:
      open: {present: [0.8, 0.2], absent: [0.3, 0.7]}
      closed: {present: [1, 0], absent: [0, 1]}

sensors:
  motion:
    topic: motion
    type: std_msgs/msg/Bool
    per_step: max               # any motion in a step counts once, however fast it is reported
    given: [person]             # the variables that the reading depends on
    values: [true, false]
    likelihood: {present: [0.7, 0.3], absent: [0.05, 0.95]}
  latch:
    topic: latch
    type: std_msgs/msg/String
    per_step: latest
    given: [door]
    likelihood: identity        # it observes the door directly, and says "open" or "closed"

decisions:
  occupied: {states: [person.present], enter: 0.9, exit: 0.3}
