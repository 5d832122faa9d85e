# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.

states: [01, "a: b", "on"]
prior: {01: 0.325, "a: b": 0.325, "on": 0.35}
transition:
  01: {01: 0.8875, "a: b": 0.0625, "on": 0.05}
  "a: b": {01: 0.07407, "a: b": 0.8642, "on": 0.06173}
  "on": {01: 0.04598, "a: b": 0.05747, "on": 0.89655}
sensors:
  heat:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    weight: 0.75
    gaussian:
      01: {mean: 0.9881908302722618, std: 0.7237164908105644}
      "a: b": {mean: 2.0616448953740374, std: 0.6466511668094487}
      "on": {mean: -0.05352984469536612, std: 0.6852479352127376}
  range:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    weight: 0.27
    bins: [0.55849883, 2.4125634, 12.973765702545819]
    likelihood:
      01: [0.1098, 0.67071, 0.1829, 0.03659]
      "a: b": [0.0122, 0.02439, 0.84141, 0.122]
      "on": [0.69314, 0.1705, 0.01136, 0.125]
  colour:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    values: [1.50, red]
    likelihood:
      01: [0.94737, 0.05263]
      "a: b": [0.8125, 0.1875]
      "on": [0.01587, 0.98413]
  said:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    weight: 0.64
    text:
      model: multinomial
      smoothing: 0.1
      counts:
        01: {now: 90, right: 74, left: 70}
        "a: b": {now: 82, 开: 79, 开灯: 79, 灯: 79, please: 73}
        "on": {left: 89, stop: 85, go: 78}
  asked:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    weight: 0.17
    text:
      model: bernoulli
      smoothing: 1
      documents: {01: 78, "a: b": 78, "on": 84}
      counts:
        01: {now: 40, left: 34, 开: 24, 开灯: 24, 灯: 24, please: 21, go: 19, right: 19, stop: 16}
        "a: b": {now: 54, left: 29, 开: 25, 开灯: 25, 灯: 25, please: 23, right: 19, stop: 10, go: 7}
        "on": {left: 55, go: 35, stop: 34, now: 28, right: 17, 开: 9, 开灯: 9, 灯: 9, please: 8}
actions:
  # topic: TOPIC
  # type: PACKAGE/msg/TYPE
  # field: data
  per_step: all
  values: [push, wait]
  transition:
    push:
      01: {01: 0.1, "a: b": 0.5, "on": 0.4}
      "a: b": {01: 0.49997, "a: b": 0.08333, "on": 0.4167}
      "on": {01: 0.4, "a: b": 0.5, "on": 0.1}
    wait:
      01: {01: 0.9726, "a: b": 0.0137, "on": 0.0137}
      "a: b": {01: 0.01389, "a: b": 0.97222, "on": 0.01389}
      "on": {01: 0.0125, "a: b": 0.0125, "on": 0.975}
