"""Read one field of a rosbags message, as a sensor would."""

from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.source import Source
from bayes_filter.offline.bags.message_types import describer
from support.bag_writer import STORE

DESCRIBE = describer(STORE.fielddefs)


def reader(message, path, **options):
    """`options` are those of `Source` and of `value_reader`."""
    own = {
        key: options.pop(key) for key in ("vector", "clip", "mountings", "warn") & options.keys()
    }
    return value_reader(Source("t", path=path, **options), message.__msgtype__, DESCRIBE, **own)


def read(message, path, **options):
    return reader(message, path, **options)(message)


def noting(texts):
    """A reader's `warn`, which adds each text to this list."""
    return lambda kind, text: texts.append(text)
