# yaml-language-server: $schema=../resource/model.schema.json
# Is it raining? All we see is whether someone brings an umbrella.
# The numbers are those of Russell and Norvig, "Artificial Intelligence: A Modern Approach".

states: [rain, dry]             # what we want to know; exactly one is true at a time
prior: {rain: 0.5, dry: 0.5}    # the belief before the first step; uniform when absent

transition:                     # T: a row per state we come from, each summing to 1
  rain: {rain: 0.7, dry: 0.3}
  dry: {rain: 0.3, dry: 0.7}

sensors:                        # with one topic, each of its messages ends a step
  umbrella:
    topic: umbrella             # in the node's namespace
    type: std_msgs/msg/Bool     # any message type
    field: data                 # where in the message the reading is; this is the default
    values: [true, false]       # the symbols it can give
    likelihood:                 # O: a row per state, a column per value
      rain: [0.9, 0.1]
      dry: [0.2, 0.8]
