"""Messages -> numbers: field paths, scans and frames, and expressions."""

from bayes_filter.signals.fields import check_field, element, has_elements, value_reader
from bayes_filter.signals.frames import Mounting, Mountings
from bayes_filter.signals.functions import NOT_A_NUMBER
from bayes_filter.signals.paths import Describe, Member, full_type
from bayes_filter.signals.rangers import scan_ranges
from bayes_filter.signals.sectors import scan_angles
from bayes_filter.signals.source import REDUCERS, Source
from bayes_filter.signals.stamps import stamp_reader
from bayes_filter.signals.syntax import quoted
from bayes_filter.signals.values import Past, Values

__all__ = [
    "NOT_A_NUMBER",
    "REDUCERS",
    "Describe",
    "Member",
    "Mounting",
    "Mountings",
    "Past",
    "Source",
    "Values",
    "check_field",
    "element",
    "full_type",
    "has_elements",
    "quoted",
    "scan_angles",
    "scan_ranges",
    "stamp_reader",
    "value_reader",
]
