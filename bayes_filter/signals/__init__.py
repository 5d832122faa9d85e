"""Messages -> numbers: field paths, scans and frames, and expressions.

There are two ways in. `fields` reads one message, and `values` works on a step's named numbers.

- Both: `syntax` parses an expression, and `functions` and `statistics` say what its parts do.
- A `field`: `source` holds its keys, and `field_compiler` checks it against the type's `paths`.
  `selection` finds the elements that `where` and `sectors` allow, turned by `frames`.
  `gathering` then applies the rules for NaN and for `rangers`.
- A `value`: `value_compiler` gives each `last` one of the `windows`. That is a `rolling` one if
  running totals will do, and otherwise a `buffered` one.
"""

from bayes_filter.signals.fields import element, has_elements, value_reader
from bayes_filter.signals.frames import Mounting, Mountings
from bayes_filter.signals.functions import NOT_A_NUMBER
from bayes_filter.signals.paths import Describe, Member, full_type
from bayes_filter.signals.rangers import LASER_SCAN, scan_ranges
from bayes_filter.signals.sectors import scan_angles
from bayes_filter.signals.source import REDUCERS, Source, stamp_reader
from bayes_filter.signals.syntax import parse, quoted
from bayes_filter.signals.values import Past, Values

__all__ = [
    "LASER_SCAN",
    "NOT_A_NUMBER",
    "REDUCERS",
    "Describe",
    "Member",
    "Mounting",
    "Mountings",
    "Past",
    "Source",
    "Values",
    "element",
    "full_type",
    "has_elements",
    "parse",
    "quoted",
    "scan_angles",
    "scan_ranges",
    "stamp_reader",
    "value_reader",
]
