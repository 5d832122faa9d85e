# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.

states: [apple, orange, lemon]
prior: {apple: 0.5, orange: 0.3333333333333333, lemon: 0.16666666666666666}
sensors:
  mass:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    gaussian:
      apple: {mean: 180, std: 30}
      orange: {mean: 150, std: 25}
      lemon: {mean: 95, std: 20}
  width:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    bins: [0.06, 0.08]
    likelihood:
      apple: [0.05, 0.55, 0.4]
      orange: [0.1, 0.6, 0.3]
      lemon: [0.7, 0.29, 0.01]
  colour:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    values: [red, green, orange, yellow]
    likelihood:
      apple: [0.55, 0.33, 0.02, 0.1]
      orange: [0.03, 0.02, 0.9, 0.05]
      lemon: [0.01, 0.09, 0.05, 0.85]
