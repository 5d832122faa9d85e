"""Columns that would only mislead a fit."""

import re

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.labels import is_absent
from bayes_filter.learning.sorts import sort_of
from bayes_filter.recordings.layout import simplify
from bayes_filter.sensors import factorise

_ENOUGH_ROWS = 10  # for it to mean something that they all differ
_TIME = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([ T].*)?|\d\d?:\d\d(:\d\d([.,]\d+)?)?")
_IDENTIFIER = re.compile(r"(.*[_.])?(id|index|stamp|timestamp)|seq|unnamed:_\d+")
_COUNTER = re.compile(r"[int]|no|(row|step|frame|sample|time|sec|elapsed).*")  # if it only rises


def why_stray(name: str, values: Array) -> str | None:
    distinct = np.unique(values).tolist() if values.dtype == float else factorise(values)[0]
    if all(map(is_absent, distinct)):
        return "it is empty"
    if all(_TIME.fullmatch(str(each).strip()) or is_absent(each) for each in distinct):
        return "it holds dates or times"
    if len(distinct) == len(values) >= _ENOUGH_ROWS:
        rising = values.dtype == float and (values[1:] > values[:-1]).all()
        if _IDENTIFIER.fullmatch(simplify(name)) or (rising and _COUNTER.fullmatch(simplify(name))):
            return "it looks like an index or a time"
        if sort_of(values) == "categorical":
            return "every row has another name in it"
    return None
