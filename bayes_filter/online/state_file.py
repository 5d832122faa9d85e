"""The file in which the node keeps its belief, so that it can go on after a restart."""

import hashlib
import os
import zipfile
import zlib
from pathlib import Path

import numpy as np

from bayes_filter.errors import DataError
from bayes_filter.files import replacing
from bayes_filter.inference.belief import Belief
from bayes_filter.model.model import Model
from bayes_filter.names import Numbered


def fingerprint(model: Model) -> str:
    """The same for models with the same states, and quick for millions that are only numbered."""
    axes = model.variables or {"": model.states}
    spelled = {n: len(own) if isinstance(own, Numbered) else list(own) for n, own in axes.items()}
    return hashlib.sha256(ascii(spelled).encode()).hexdigest()


def write(path: Path, states: str, belief: Belief, time: int) -> None:
    """Whole or not at all, even if the power fails. `states` is their fingerprint."""
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, states=states, logs=belief.logs, time=time)
        file.flush()
        os.fsync(file.fileno())


def read(path: Path, states: str) -> tuple[Belief, int]:
    """The belief, and the time that it stood for in nanoseconds."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            saved_for, logs, time = str(arrays["states"]), arrays["logs"], int(arrays["time"])
    except (OSError, ValueError, LookupError, EOFError, RuntimeError) as error:
        raise DataError(f"cannot read {path}: {error}") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{path} is damaged, or is no state file: {error}") from error
    if saved_for != states:
        raise DataError(f"{path} was saved for other states")
    return Belief.from_logs(logs), time
