"""model.classify, beside scikit-learn."""

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import CategoricalNB, GaussianNB, MultinomialNB

from bayes_filter import Categorical, Gaussian, Model, Text
from benchmarks.timing import agree, compare, seconds, summarise

ROWS = 200_000


def columns(table):
    return {f"x{n}": column.copy() for n, column in enumerate(table.T)}


def gaussians(random, labels, features):
    table = random.normal(labels[:, None] * random.random(features), 1)
    peer = GaussianNB(var_smoothing=0).fit(table, labels)
    kinds = map(Gaussian, peer.theta_.T, np.sqrt(peer.var_.T))
    return table, columns, kinds, peer, peer.predict_proba


def symbols(random, labels, features):
    table = random.binomial(7, 0.3 + 0.4 * labels[:, None] / labels.max(), (len(labels), features))
    peer = CategoricalNB().fit(table, labels)
    kinds = (Categorical(8, np.exp(logs)) for logs in peer.feature_log_prob_)
    return table, columns, kinds, peer, peer.predict_proba


def texts(random, labels, _):
    words = (random.zipf(1.3, (len(labels), 7)) + labels[:, None]) % 2000
    table = np.array([" ".join(f"w{word}" for word in row) for row in words.tolist()], object)
    counter = CountVectorizer()
    peer = MultinomialNB().fit(counter.fit_transform(table), labels)
    kinds = [Text(counter.get_feature_names_out(), peer.feature_count_)]
    return (
        table,
        lambda rows: {"x0": rows},
        kinds,
        peer,
        lambda rows: peer.predict_proba(counter.transform(rows)),
    )


def time_case(make, features, classes):
    random = np.random.default_rng(0)
    table, as_data, kinds, peer, predict = make(
        random, random.integers(classes, size=ROWS), features
    )
    sensors = {f"x{n}": kind for n, kind in enumerate(kinds)}
    model = Model(classes, sensors, prior=peer.class_count_ / ROWS)
    ratios = {}
    for count in 1, ROWS:
        rows, data = table[:count], as_data(table[:count])
        agree(model.classify(data), predict(rows))
        ratios[count] = compare(
            f"classify {count:,} × {features} {make.__name__}, {classes} classes",
            seconds(lambda data=data: model.classify(data)),
            {"scikit-learn": seconds(lambda rows=rows: predict(rows))},
        )
    return ratios


def run():
    cases = [
        (gaussians, 4, 3),
        (gaussians, 24, 4),
        (symbols, 4, 2),
        (symbols, 24, 10),
        (texts, 1, 16),
    ]
    results = [time_case(*case) for case in cases]
    for count in 1, ROWS:
        summarise(f"classify {count:,} rows", [each[count] for each in results])
