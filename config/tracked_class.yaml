# yaml-language-server: $schema=../resource/model.schema.json
# What is each tracked thing? A detector's class flickers, but a track's true class never changes.

states: [car, truck, person, bicycle]
transition: identity
forget: 0.01                    # trackers swap ids now and then, so never be quite sure
objects: {expire: 2.0}          # a filter for each id, dropped after this many seconds unseen

sensors:
  detector:
    topic: tracks
    type: vision_msgs/msg/Detection2DArray
    each: detections            # the array that has an element for each object
    id: id                      # this, field and key are read within one element
    field: results[*].hypothesis.score
    key: class_id               # beside each score, the state that it speaks for
    timeout: 1.0                # of the topic; an empty array is fresh

decisions:
  person:                       # true if it is for any object, or while the tracker is silent
    {states: [person], enter: 0.9, exit: 0.2, when_stale: true}
