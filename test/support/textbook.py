"""Models and answers from books."""

UMBRELLAS = [True, True, False, True, True]
FILTERED = [0.818182, 0.883357, 0.190668, 0.730794, 0.867339]
SMOOTHED = [0.867339, 0.820419, 0.307484, 0.820419, 0.867339]

# The umbrella on a stamped type: a temperature of 1 is an umbrella, and 0 is none.
STAMPED_UMBRELLA = """
states: [rain, dry]
transition: [[0.7, 0.3], [0.3, 0.7]]
sensors:
  umbrella:
    topic: umbrella
    type: sensor_msgs/msg/Temperature
    field: temperature
    values: [1, 0]
    likelihood: [[0.9, 0.1], [0.2, 0.8]]
"""

# Mitchell, "Machine Learning".
LAB_TEST = """
states: [ill, well]
prior: [0.008, 0.992]
sensors:
  test: {values: [positive, negative], likelihood: [[0.98, 0.02], [0.03, 0.97]]}
"""
PLAY_TENNIS = """
states: [yes, no]
prior: [9/14, 5/14]
sensors:
  outlook: {values: [sunny, overcast, rain], likelihood: [[2/9, 4/9, 3/9], [3/5, 0, 2/5]]}
  temperature: {values: [hot, mild, cool], likelihood: [[2/9, 4/9, 3/9], [2/5, 2/5, 1/5]]}
  humidity: {values: [high, normal], likelihood: [[3/9, 6/9], [4/5, 1/5]]}
  wind: {values: [weak, strong], likelihood: [[6/9, 3/9], [2/5, 3/5]]}
"""
TWO_GAUSSIANS = """
states: [a, b]
sensors:
  x: {gaussian: {a: {mean: 1, std: 1}, b: {mean: 5, std: 1}}}
"""
TENNIS_DAY = {"outlook": "sunny", "temperature": "cool", "humidity": "high", "wind": "strong"}

# A model, one row, a state, its probability, and the most likely state.
CLASSIFIER_CASES = [
    (LAB_TEST, {"test": "positive"}, "ill", 0.208511, "well"),
    (PLAY_TENNIS, TENNIS_DAY, "no", 0.795417, "no"),
    (TWO_GAUSSIANS, {"x": "2"}, "a", 0.982014, "a"),
]
