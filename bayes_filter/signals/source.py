"""What the model file says about where a reading comes from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

REDUCERS = ("min", "max", "mean", "count")


@dataclass(frozen=True)
class Source:
    """Where a sensor's readings come from."""

    topic: str
    type: str | None = None
    path: str = "data"  # the file's `field`: a path, or an expression over paths
    where: Mapping[str, str] = field(default_factory=dict)
    reduce: str | None = None
    empty: object = None
    sector: Sequence[float] | None = None
    key: str | None = None
    qos: Mapping[str, Any] = field(default_factory=dict)
    stamp: str = "header"  # or "arrival", which ignores the header
    frame: str | None = None  # the frame that `sector` is measured in
