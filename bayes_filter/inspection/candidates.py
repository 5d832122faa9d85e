"""The readings that a type of message could give, each as a model would ask for it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.signals import LASER_SCAN, Describe, Source

_MOST_LISTED = 64  # elements; a longer array is taken as a whole
_NO_READINGS = (
    "std_msgs/msg/Header",
    "std_msgs/msg/MultiArrayLayout",
    "builtin_interfaces/msg/Time",
    "unique_identifier_msgs/msg/UUID",
    "service_msgs/msg/ServiceEventInfo",
)
_PICTURES = [f"sensor_msgs/msg/{name}" for name in ("Image", "PointCloud2", "CameraInfo")]
_SIDES = {"front": 0.0, "left": math.pi / 2, "back": math.pi, "right": -math.pi / 2}
_HALF_SIDE = 0.5  # radians


class Candidate(NamedTuple):
    name: str
    source: Source


def candidates(source: Source, describe: Describe, examples: Sequence[Any]) -> Iterator[Candidate]:
    """`source` gives the topic and the type. The example messages show what its arrays hold."""
    assert source.type
    if source.type == LASER_SCAN:
        yield from _sides(source, examples)
    elif source.type not in _PICTURES:  # Their fields say only how they are laid out.
        yield from _within(source, source.type, "", describe, examples)


def _sides(source: Source, scans: Sequence[Any]) -> Iterator[Candidate]:
    """The nearest return on each side. Some drivers say NaN or 0 where there is none."""
    no_returns = any((np.nan_to_num(scan.ranges, posinf=1, neginf=1) == 0).any() for scan in scans)
    source = replace(source, path="ranges", reduce="min", empty=math.inf if no_returns else None)
    for side, middle in _SIDES.items():
        sector = [round(middle + half, 2) for half in (-_HALF_SIDE, _HALF_SIDE)]
        yield Candidate(f"ranges, {side}", replace(source, sector=sector))


def _within(
    source: Source, kind: str, prefix: str, describe: Describe, holders: Sequence[Any]
) -> Iterator[Candidate]:
    """Those of the nested message at `prefix`, of which `holders` are examples."""
    listed = "[*]" in prefix
    for name, (own, is_array) in describe(kind).items():
        path = prefix + name
        if own in _NO_READINGS or name.endswith(("covariance", "_at_least_one_member")):
            continue
        # rosbags renames a field that is called as a Python keyword, so no path leads to it.
        examples = [getattr(holder, name) for holder in holders if hasattr(holder, name)]
        if "/" in own and is_array:
            if not listed:
                yield Candidate(f"count of {path}", replace(source, path=path, reduce="count"))
            yield from _within(source, own, f"{path}[*].", describe, ())
        elif "/" in own:
            yield from _within(source, own, f"{path}.", describe, examples)
        elif "string" in own:
            if not (listed or is_array):
                yield Candidate(path, replace(source, path=path))
        elif listed:
            yield Candidate(f"max of {path}", replace(source, path=path, reduce="max"))
        elif is_array:
            named = describe(kind).get("name") == ("string", True)  # as in a JointState
            names = [holder.name for holder in holders] if named else []
            yield from _elements(replace(source, path=path), examples, names)
        else:
            yield Candidate(path, replace(source, path=path))


def _elements(source: Source, arrays: list[Any], names: list[list[str]]) -> Iterator[Candidate]:
    path, lengths = source.path, set(map(len, arrays))
    if not any(lengths):
        return
    if any(names):
        for name in list(dict.fromkeys(name for each in names for name in each))[:_MOST_LISTED]:
            yield Candidate(f"{path} of {name}", replace(source, where={"name": name}))
    elif len(lengths) == 1 and (length := max(lengths)) <= _MOST_LISTED:
        for element in (f"{path}[{place}]" for place in range(length)):
            yield Candidate(element, replace(source, path=element))
    elif arrays[0].itemsize > 1:  # Bytes are a picture or a point cloud, and no measurements.
        yield Candidate(f"mean of {path}", replace(source, reduce="mean"))
