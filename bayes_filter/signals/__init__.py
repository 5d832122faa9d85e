"""Messages -> numbers: field paths, scans and frames, and expressions."""

from bayes_filter.signals.fields import check_field, value_reader
from bayes_filter.signals.frames import Mounting, Mountings
from bayes_filter.signals.paths import Describe, Member, full_type
from bayes_filter.signals.rangers import scan_ranges
from bayes_filter.signals.sectors import scan_angles
from bayes_filter.signals.source import REDUCERS, Source
from bayes_filter.signals.stamps import stamp_reader

__all__ = [
    "REDUCERS",
    "Describe",
    "Member",
    "Mounting",
    "Mountings",
    "Source",
    "check_field",
    "full_type",
    "scan_angles",
    "scan_ranges",
    "stamp_reader",
    "value_reader",
]
