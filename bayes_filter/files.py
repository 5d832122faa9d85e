"""Find files that packages install, and write files whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def find_installed(relative: str) -> Path | None:
    """`PACKAGE/FILE` in a sourced ROS workspace; or one of our own examples, as pip has them."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    places = [Path(prefix, "share", relative) for prefix in prefixes]
    if relative.startswith("bayes_filter/"):
        places.append(Path(__file__).parents[1] / relative)
    return next((place for place in places if os.path.isfile(place)), None)  # noqa: PTH113


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` once all has gone well."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
