# yaml-language-server: $schema=../resource/model.schema.json
# Is the way ahead blocked? Watches the middle of a depth camera's image, of 640 by 480 pixels.

states: [blocked, clear]

transition:                     # from one image to the next
  blocked: {blocked: 0.95, clear: 0.05}
  clear: {blocked: 0.05, clear: 0.95}

sensors:
  camera:
    topic: depth/image_rect
    type: sensor_msgs/msg/Image
    field: min(depth)           # metres, from 16UC1 or 32FC1
    roi: {rows: [200, 280], columns: [280, 360]}
    bins: [0.8]
    likelihood:                 # a row per state: P(near), P(far)
      blocked: [0.8, 0.2]
      clear: [0.1, 0.9]
    timeout: 1.0                # something too close leaves the region invalid, and so stale

decisions:
  stop:
    states: [blocked]
    enter: 0.8
    exit: 0.2
    when_stale: true            # stop while the camera is dead, blind or covered
