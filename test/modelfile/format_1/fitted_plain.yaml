# To run this on a robot, fill in each sensor's topic, type and field. With several topics,
# also say what advances time by one step: 'period: SECONDS' or 'trigger: SENSOR'.

states: [01, "a: b", "on"]
prior: {01: 0.325, "a: b": 0.325, "on": 0.35}
transition:
  01: {01: 0.8875, "a: b": 0.0625, "on": 0.05}
  "a: b": {01: 0.07407407407407407, "a: b": 0.8641975308641975, "on": 0.06172839506172839}
  "on": {01: 0.04597701149425287, "a: b": 0.05747126436781609, "on": 0.896551724137931}
period: 0.1
sensors:
  heat:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    gaussian:
      01: {mean: 0.9881908302722618, std: 0.7256021416868625}
      "a: b": {mean: 2.0616448953740374, std: 0.6445733895050141}
      "on": {mean: -0.05352984469536612, std: 0.6852163469659042}
  range:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    bins: [0.55849883, 2.4125634, 12.973765702545819]
    likelihood:
      01: [0.10975609756097561, 0.6707317073170732, 0.18292682926829268, 0.036585365853658534]
      "a: b": [0.012195121951219513, 0.024390243902439025, 0.8414634146341463, 0.12195121951219512]
      "on": [0.6931818181818182, 0.17045454545454544, 0.011363636363636364, 0.125]
  colour:
    # topic: TOPIC
    # type: PACKAGE/msg/TYPE
    # field: data
    values: [1.50, red]
    likelihood:
      01: [0.9473684210526315, 0.05263157894736842]
      "a: b": [0.8125, 0.1875]
      "on": [0.015873015873015872, 0.9841269841269841]
