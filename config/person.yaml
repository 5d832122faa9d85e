# yaml-language-server: $schema=../resource/model.schema.json
# Is someone there? A neural detector that flickers from frame to frame, made steady.

states: [present, absent]
prior: {present: 0.1, absent: 0.9}
transition:                     # from one frame to the next
  present: {present: 0.98, absent: 0.02}
  absent: {present: 0.01, absent: 0.99}

sensors:
  detector:
    topic: detections
    type: vision_msgs/msg/Detection2DArray
    field: detections[*].results[*].hypothesis.score  # [*] takes every element
    where: {class_id: person}   # but only those whose class_id, beside the score, is this
    reduce: max                 # the best of them is the reading
    empty: 0                    # a frame with no person is evidence, not silence
    bins: [0.3, 0.7]            # a column of the likelihood for each of three bins
    likelihood:
      present: [0.25, 0.25, 0.5]
      absent: [0.93, 0.06, 0.01]
    timeout: 2.0                # seconds of silence after which it is stale

decisions:
  person:                       # true from P(present) 0.95 until it falls below 0.1, or while stale
    {states: [present], enter: 0.95, exit: 0.1, when_stale: true}
