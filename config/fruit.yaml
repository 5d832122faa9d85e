# yaml-language-server: $schema=../resource/model.schema.json
# A naive Bayes classifier: which fruit is in the gripper? The numbers are made up.
# It has no transition, so it only classifies, and its sensors need no topics.

states: [apple, orange, lemon]                  # the classes
prior: {apple: 1/2, orange: 1/3, lemon: 1/6}    # how common each is

sensors:                                        # the features, in the order ~/classify takes them
  mass:
    gaussian:                                   # a number, normally distributed in each class
      apple: {mean: 180, std: 30}               # grams
      orange: {mean: 150, std: 25}
      lemon: {mean: 95, std: 20}
  width:
    bins: [0.06, 0.08]                          # metres; two edges make three bins
    likelihood:                                 # a row per class, a column per bin
      apple: [0.05, 0.55, 0.4]
      orange: [0.1, 0.6, 0.3]
      lemon: [0.7, 0.29, 0.01]
  colour:
    values: [red, green, orange, yellow]        # a symbol
    likelihood:                                 # a row per class, a column per value
      apple: [0.55, 0.33, 0.02, 0.1]
      orange: [0.03, 0.02, 0.9, 0.05]
      lemon: [0.01, 0.09, 0.05, 0.85]
