states: [open/present, open/absent, closed/present, closed/absent]
prior: {open/present: 0.1, open/absent: 0.4, closed/present: 0.1, closed/absent: 0.4}
transition:
  open/present: {open/present: 0.7200000000000001, open/absent: 0.18000000000000002,
    closed/present: 0.08000000000000002, closed/absent: 0.020000000000000004}
  open/absent: {open/present: 0.27, open/absent: 0.63, closed/present: 0.03,
    closed/absent: 0.06999999999999999}
  closed/present: {open/present: 0.2, closed/present: 0.8}
  closed/absent: {open/absent: 0.2, closed/absent: 0.8}
period: 1
sensors:
  motion:
    topic: motion
    type: std_msgs/msg/Bool
    values: [true, false]
    likelihood:
      open/present: [0.7, 0.3]
      open/absent: [0.05, 0.95]
      closed/present: [0.7, 0.3]
      closed/absent: [0.05, 0.95]
  latch:
    topic: latch
    type: std_msgs/msg/String
    values: [open, closed]
    likelihood:
      open/present: [1, 0]
      open/absent: [1, 0]
      closed/present: [0, 1]
      closed/absent: [0, 1]
decisions:
  occupied:
    states: [open/present, closed/present]
    enter: 0.9
    exit: 0.3
