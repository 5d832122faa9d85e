"""The classifier as a scikit-learn estimator. Only this module needs scikit-learn."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Floats
from bayes_filter.errors import DataError, ModelError
from bayes_filter.learning.fit import fit

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("bayes_filter.estimator needs scikit-learn 1.6 or later") from error


class BayesClassifier(ClassifierMixin, BaseEstimator):
    """Judges each row on its own. A feature may hold numbers, symbols or text, with gaps.

    Args:
        kinds: A kind's name by feature, such as {"speed": "gaussian"}. An array's features are
            called x0, x1 and so on.
        plain: Use the textbook's naive Bayes estimates.
        smoothing: Added to every count.

    Attributes:
        model_: The fitted `Model`, which can be saved for the node.
        classes_: The labels, in the order of `predict_proba`'s columns.
    """

    def __init__(
        self, *, kinds: Mapping[str, str] | None = None, plain: bool = False, smoothing: float = 1.0
    ) -> None:
        self.kinds = kinds
        self.plain = plain
        self.smoothing = smoothing

    def fit(self, X: ArrayLike, y: ArrayLike) -> "BayesClassifier":
        rows, y = validate_data(self, X, y, dtype=None, ensure_all_finite=False)
        check_classification_targets(y)
        self.classes_, states = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y holds only one class; it takes two or more")
        columns = self._columns(rows)
        label = max(columns, key=len) + "_"  # no feature has this name
        model = fit(
            {**columns, label: states},
            label,
            sensors=list(columns),
            kinds=self.kinds,
            states={str(state): [state] for state in range(len(self.classes_))},
            plain=self.plain,
            smoothing=self.smoothing,
            history=False,
        )
        self.model_ = model.replace(transition=None, evidence_weight=1.0, forget=0.0)
        with suppress(ModelError):  # an empty label cannot name a state, so they stay numbered
            self.model_ = self.model_.replace(states=self.classes_.tolist())
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Rows × classes."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=None, ensure_all_finite=False, reset=False)
        return self.model_.classify(self._columns(rows))

    def predict(self, X: ArrayLike) -> Array:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _columns(self, rows: Array) -> dict[str, Array]:
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(rows.shape[1])])
        return dict(zip(names, rows.T, strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
