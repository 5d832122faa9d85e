"""What each stage hands to the next: the sensors fitted so far."""

from __future__ import annotations

from dataclasses import dataclass, field

from bayes_filter.arrays import Floats
from bayes_filter.learning.supervised.subsample import Subsample
from bayes_filter.sensors import Kind


@dataclass(frozen=True)
class Learned:
    """Some sensors, and their summed evidence on a sample."""

    evidence: Floats
    held_out: Floats  # the same, with each step scored by a fit that never saw its block
    kinds: dict[str, Kind] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    jointly: bool = False  # whether any tables were fitted together

    @classmethod
    def nothing(cls, sample: Subsample) -> Learned:
        return cls(sample.silence(), sample.silence())

    def __add__(self, other: Learned) -> Learned:
        return Learned(
            self.evidence + other.evidence,
            self.held_out + other.held_out,
            self.kinds | other.kinds,
            self.weights | other.weights,
            self.jointly or other.jointly,
        )
