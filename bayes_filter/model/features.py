"""A flat feature vector -> a value for each sensor."""

from collections.abc import Sequence
from typing import Any

from bayes_filter.errors import DataError, listing
from bayes_filter.model.model import Model


def by_sensor(model: Model, features: Sequence[Any], names: Sequence[str] = ()) -> dict[str, Any]:
    """In the order of `names`; or else the signals and then the sensors, bar those with a `value`.

    Each element of a vector takes a slot.
    """
    observed = model.inputs.observed
    widths: dict[str, int] = {}
    for name in names or [name for name, each in observed.items() if each.value is None]:
        kind = model.inputs.observed_as(name).kind
        if name in widths:
            raise DataError(f"{name!r} is named twice")
        widths[name] = kind.width
    if sum(widths.values()) != len(features):
        slots = listing(
            name if width == 1 else f"{name} × {width}" for name, width in widths.items()
        )
        raise DataError(
            f"expected {sum(widths.values())} features ({slots}), but got {len(features)}"
        )
    values, start = {}, 0
    for name, width in widths.items():
        values[name] = features[start] if width == 1 else list(features[start : start + width])
        start += width
    return values
