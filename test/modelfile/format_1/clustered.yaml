# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.

states: [state_0, state_1]
prior: {state_0: 0.5653, state_1: 0.4347}
transition:
  state_0: {state_0: 0.993428, state_1: 0.006572}
  state_1: {state_0: 0.008542, state_1: 0.991458}
sensors:
  x:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    gaussian:
      state_0: {mean: 2.995022818561466, std: 1.0164292693793096}
      state_1: {mean: 0.061993369614901025, std: 0.9966917685627568}
  gear:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    values: [high, low]
    likelihood:
      state_0: [0.4925, 0.5075]
      state_1: [0.4699, 0.5301]
