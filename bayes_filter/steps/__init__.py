"""Which step a stamp falls in, and what a step's readings come to.

`rules` says how. `placing` applies that to a whole recording, and the tracker to its window.
Times are integer nanoseconds.
"""

from bayes_filter.steps.placing import Feed, place, with_silent_steps
from bayes_filter.steps.rules import MAX_FOLLOWED, NO_STD, combine, expiry, period_end

__all__ = [
    "MAX_FOLLOWED",
    "NO_STD",
    "Feed",
    "combine",
    "expiry",
    "period_end",
    "place",
    "with_silent_steps",
]
