"""`--remap`: the topic in a bag that stands for one that a model reads."""

from collections.abc import Collection, Mapping

from bayes_filter.errors import DataError, listing


def remapped(topic: str, remap: Mapping[str, str]) -> str:
    """A leading slash makes no difference."""
    return {old.lstrip("/"): new for old, new in remap.items()}.get(topic.lstrip("/"), topic)


def check_remap(remap: Mapping[str, str], topics: Collection[str]) -> None:
    """Refuse to remap any but these topics, as that is likely a slip."""
    read = {topic.lstrip("/") for topic in topics}
    if strays := [old for old in remap if old.lstrip("/") not in read]:
        raise DataError(f"cannot remap {listing(strays)}: the topics read are {listing(topics)}")
