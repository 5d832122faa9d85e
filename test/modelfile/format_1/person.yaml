states: [present, absent]
prior: {present: 0.1, absent: 0.9}
transition:
  present: {present: 0.98, absent: 0.02}
  absent: {present: 0.01, absent: 0.99}
sensors:
  detector:
    topic: detections
    type: vision_msgs/msg/Detection2DArray
    field: "detections[*].results[*].hypothesis.score"
    where: {class_id: person}
    reduce: max
    empty: 0
    timeout: 2
    bins: [0.3, 0.7]
    likelihood:
      present: [0.25, 0.25, 0.5]
      absent: [0.93, 0.06, 0.01]
decisions:
  person:
    states: [present]
    enter: 0.95
    exit: 0.1
    when_stale: true
