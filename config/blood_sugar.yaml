# yaml-language-server: $schema=../resource/model.schema.json
# A TEACHING EXAMPLE of a dynamic Bayesian network. The numbers are made up: not for medical use.
# Blood sugar and stomach contents are hidden. We see measured sugar, pulse and food eaten.
# It has no topics: replay a table with a row per half hour.

variables:                      # in place of states; they are merged into one joint state
  stomach:
    states: [empty, full]
    transition: {empty: [0.85, 0.15], full: [0.3, 0.7]}
  sugar:
    states: [low, normal, high]
    prior: [0.1, 0.8, 0.1]
    given: [stomach, sugar]     # their values a step ago, nested in this order
    transition:
      empty: {low: [0.9, 0.1, 0], normal: [0.12, 0.87, 0.01], high: [0.01, 0.44, 0.55]}
      full: {low: [0.25, 0.65, 0.1], normal: [0.01, 0.64, 0.35], high: [0, 0.1, 0.9]}

sensors:
  measured_sugar:               # mmol/L
    given: [sugar]              # the variables that the reading depends on
    gaussian: {low: {mean: 3.4, std: 0.6}, normal: {mean: 5.5, std: 1}, high: {mean: 9.5, std: 1.8}}
  pulse:                        # beats a minute, in three bins
    given: [stomach, sugar]
    bins: [70, 90]
    likelihood:
      empty: {low: [0.1, 0.4, 0.5], normal: [0.55, 0.4, 0.05], high: [0.4, 0.45, 0.15]}
      full: {low: [0.05, 0.35, 0.6], normal: [0.3, 0.55, 0.15], high: [0.25, 0.55, 0.2]}
  food_eaten:
    given: [stomach]
    values: [true, false]
    likelihood: {empty: [0.02, 0.98], full: [0.4, 0.6]}

decisions:
  low_sugar: {states: [sugar.low], enter: 0.8, exit: 0.4}
