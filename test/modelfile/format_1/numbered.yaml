# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.

states: 12
prior: [0.08333333333333333, 0.08333333333333333, 0.08333333333333333, 0.08333333333333333,
  0.08333333333333333, 0.08333333333333333, 0.08333333333333333, 0.08333333333333333,
  0.08333333333333333, 0.08333333333333333, 0.08333333333333333, 0.08333333333333333]
transition:
  0: {0: 0.9, 1: 0.1}
  1: {1: 0.9, 2: 0.1}
  2: {2: 0.9, 3: 0.1}
  3: {3: 0.9, 4: 0.1}
  4: {4: 0.9, 5: 0.1}
  5: {5: 0.9, 6: 0.1}
  6: {6: 0.9, 7: 0.1}
  7: {7: 0.9, 8: 0.1}
  8: {8: 0.9, 9: 0.1}
  9: {9: 0.9, 10: 0.1}
  10: {10: 0.9, 11: 0.1}
  11: {0: 0.1, 11: 0.9}
sensors:
  net:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    scores: [3, 5, 5]
  s:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    weight: 0.001
    values: 2
    likelihood:
      0: [0.25, 0.75]
      1: [1, 0]
      2: [0.25, 0.75]
      3: [1, 0]
      4: [0.25, 0.75]
      5: [1, 0]
      6: [0.25, 0.75]
      7: [1, 0]
      8: [0.25, 0.75]
      9: [1, 0]
      10: [0.25, 0.75]
      11: [1, 0]
actions:
  # topic: TOPIC
  # type: PACKAGE/msg/TYPE
  # field: data
  per_step: hold
  bins: [0.5]
  transition:
    1: identity
decisions:
  far:
    states: [1, 2]
    enter: 0.9
    exit: 0.1
    follow_silence: true
