"""What `fit` says of the model that it made. Sensors are described as they are written."""

from collections.abc import Iterator

from bayes_filter.learning.supervised.stages import Found
from bayes_filter.learning.training_set import BLOCKS
from bayes_filter.model.description import Description
from bayes_filter.model.model import Model


def report_lines(
    model: Model, outline: Description, found: Found, *, unordered: bool
) -> Iterator[str]:
    """`outline` holds the sensors as they were before the fit."""
    how = "with their tables fitted together" if found.jointly else "each fitted on its own"
    held_out = f" (log-loss on {BLOCKS} held-out blocks {found.loss:.3f})" if found.loss else ""
    yield f"sensors, {how}{held_out}:"
    for name, before in outline.sensors.items():
        sensor = model.sensors[name]
        what = "numbers kept" if sensor.kind is before.kind else sensor.kind.summary
        why = " kept" if name in outline.fixed_weights else ""
        if not (sensor.weight or why):
            why = ", as it adds nothing"
        yield f"  {name}: {what}" + f", weight {sensor.weight:g}{why}" * (sensor.weight != 1)
    if found.history:
        yield "history:"
    for name, value in found.history.items():
        yield f"  {name}: {model.sensors[name].kind.summary} of {value}"
    if found.tuning:
        yield (
            f"transition: as counted, with evidence_weight {model.evidence_weight:g} and forget "
            f"{model.forget:g} (the filter's held-out log-loss {found.tuning.loss:.3f})"
        )
        if model.forget == 1:
            yield "  earlier steps did not help, so each step with a reading starts from the prior"
    elif unordered and model.transition is not None:
        yield (
            "transition: the prior in every row, as the data seems sorted by label; "
            "if it is in order of time, give --period"
        )
