import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.signal import lfilter
from scipy.stats import norm
from support import CONFIG

from bayes_filter import (
    Binned,
    Categorical,
    DataError,
    Gaussian,
    Model,
    Scores,
    SetAsideWarning,
    Text,
    evaluate,
    fit,
    load,
    save,
)
from bayes_filter.model.sampling import sample

datasets = pytest.importorskip("sklearn.datasets")
naive_bayes = pytest.importorskip("sklearn.naive_bayes")

# Mitchell, "Machine Learning".
TENNIS = pd.DataFrame(
    [
        row.split()
        for row in (
            "sunny hot high weak no",
            "sunny hot high strong no",
            "overcast hot high weak yes",
            "rain mild high weak yes",
            "rain cool normal weak yes",
            "rain cool normal strong no",
            "overcast cool normal strong yes",
            "sunny mild high weak no",
            "sunny cool normal weak yes",
            "rain mild normal weak yes",
            "sunny mild normal strong yes",
            "overcast mild high strong yes",
            "overcast hot normal weak yes",
            "rain mild high strong no",
        )
    ],
    columns=["outlook", "temperature", "humidity", "wind", "play"],
)
DAY = {"outlook": ["sunny"], "temperature": ["cool"], "humidity": ["high"], "wind": ["strong"]}


def bundled(name):
    features, labels = getattr(datasets, f"load_{name}")(return_X_y=True)
    return pd.DataFrame(features).add_prefix("x").assign(y=labels)


def simulated(model, steps, seed=0):
    states, values = next(sample(model, steps, seed))
    return pd.DataFrame(values).assign(y=[model.states[state] for state in states])


@pytest.mark.parametrize(("smoothing", "no"), [(0, 0.795417), (1, 0.720067)])
def test_play_tennis(smoothing, no):
    model = fit(TENNIS, "play", plain=True, smoothing=smoothing)
    assert model.states == ["no", "yes"]
    assert model.classify(DAY)[0, 0] == approx(no, abs=1e-6)


def test_a_category_not_seen_in_training_is_named_and_ignored():
    with pytest.warns(SetAsideWarning, match="outlook.*'snow'"):
        belief = fit(TENNIS, "play").classify({**DAY, "outlook": ["snow"]})
    others = {name: DAY[name] for name in list(DAY)[1:]}
    assert belief == approx(fit(TENNIS, "play").classify(others))


@pytest.mark.parametrize("how", [{"plain": True}, {"kinds": {"x": "gaussian"}}])
@pytest.mark.parametrize("unit", [1, 0.5, 1e-12, 1e12])
def test_two_gaussians_in_any_units(unit, how):
    data = {"x": np.array([0, 2, 4, 6]) * unit, "big": [1e9, -1e9] * 2, "y": list("aabb")}
    belief = fit(data, "y", **how).classify({"x": [2 * unit], "big": [3e8]})
    assert belief[0, 0] == approx(0.982014, abs=1e-6)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_plain_is_scikit_learns_gaussian_naive_bayes(name):
    data = bundled(name)
    features = data.drop(columns="y")
    peer = naive_bayes.GaussianNB(var_smoothing=0).fit(features, data.y)
    assert fit(data, "y", plain=True).classify(features) == approx(peer.predict_proba(features))


def test_plain_is_scikit_learns_categorical_naive_bayes():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=300)
    codes = pd.DataFrame({name: random.binomial(3, (labels + 1) / 5) for name in "abc"})
    peer = naive_bayes.CategoricalNB().fit(codes, labels)
    model = fit(codes.assign(y=labels), "y", plain=True)
    assert model.classify(codes) == approx(peer.predict_proba(codes))


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_the_default_holds_up_on_small_sets_sorted_by_label(name):
    from sklearn.metrics import log_loss

    data = bundled(name)
    train, test = data[::2].sort_values("y"), data[1::2].sample(frac=1, random_state=0)
    peer = naive_bayes.GaussianNB().fit(train.drop(columns="y"), train.y)
    theirs = log_loss(test.y, peer.predict_proba(test.drop(columns="y")))
    scores = evaluate(fit(train, "y"), test, "y")
    assert scores["classify"]["log_loss"] < (theirs / 2 if theirs > 0.5 else theirs + 0.05)
    assert scores["filter"]["log_loss"] == approx(scores["classify"]["log_loss"])


@pytest.mark.parametrize("plain", [True, False])
def test_units_and_the_file_change_no_probability(plain, tmp_path):
    random = np.random.default_rng(3)
    data = bundled("breast_cancer").iloc[:, -9:]
    # Even steps put test readings on the very midpoints between training ones.
    data["ring"] = (np.where(data.y, 0, random.choice([-9, 9], len(data))) + data.x22 // 9) / 10
    data["few"] = data.y + random.choice([0.5, 1.5], len(data))
    scaled = data.drop(columns="y") * 10 ** random.uniform(-9, 9, 10) * 1.8
    scaled["ring"] = data.ring * 1.8 + 32
    model, other = (fit(each[::2].assign(y=data.y), "y", plain=plain) for each in (data, scaled))
    assert plain or any(isinstance(each.kind, Binned) for each in model.sensors.values())
    save(other, tmp_path / "model.yaml")
    # An edge is a round number in its own units, so a reading in its gap may fall either way.
    rows = slice(None, None, 1 if plain else 2)
    for each in other, load(tmp_path / "model.yaml"):
        assert each.filter(scaled[rows]) == approx(model.filter(data[rows]), abs=1e-9)


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_feature_that_is_constant_in_a_class_or_everywhere(plain, unit):
    data = {"x": np.array([1.5, 1.5, 1.5, 2, 3, 4]) * unit, "flat": [7.5] * 6, "y": list("aaabbb")}
    query = {"x": np.array([1.5, 3.5]) * unit, "flat": [7.5, -1e9]}
    beliefs = fit(data, "y", plain=plain).classify(query)
    assert np.isfinite(beliefs).all()
    assert beliefs.argmax(axis=1).tolist() == [0, 1]


def test_t_is_counts_plus_one_within_each_sequence_and_between_labelled_rows():
    labels = ["a", "a", "a", "b", None, "a", "c"], ["b", "b"]
    model = fit([{"x": np.arange(len(y)) / 3, "y": y} for y in labels], "y", plain=True)
    assert model.prior == approx([4 / 8, 3 / 8, 1 / 8])
    assert model.transition == approx(
        np.array([[3 / 7, 2 / 7, 2 / 7], [1 / 3, 1 / 2, 1 / 6], [1 / 3] * 3])
    )


def test_t_is_counted_on_steps_not_rows(write):
    rows = "0,a", "0.5,a", "1,a", "2,a", "4,b", "5,b", "900,a", "901,a"
    data = write("d.csv", "x,time,y\n" + "".join(f"{n}.5,{row}\n" for n, row in enumerate(rows)))
    # a holds through the silent step 3, but the long break counts for nothing.
    expected = np.array([[5 / 7, 2 / 7], [1 / 3, 2 / 3]])
    assert fit(data, "y", period=1, plain=True).transition == approx(expected)


@pytest.mark.parametrize(
    ("sequences", "pushed", "counts"),
    [
        (["aaaa--bbbb"], None, [[5, 1], [0, 3]]),
        (["aa-aabb"], None, [[4, 1], [0, 1]]),
        (["aaa" + "-" * 99 + "bbb"], None, [[5, 1], [0, 2]]),  # the gap counts as one spell
        (["-aaaa-", "-bbbb-"], None, [[3, 0], [0, 3]]),
        (["aaaa--bbbb"], 4, [[3, 0], [0, 3]]),
        (["aaaa--bbbb"], 6, [[3, 0], [0, 3]]),
    ],
)
def test_t_is_counted_across_a_gap_in_the_labels_that_has_no_action(sequences, pushed, counts):
    data = [{"x": np.arange(len(y)) % 3 / 3, "y": [c.strip("-") for c in y]} for y in sequences]
    if pushed:
        data[0]["action"] = ["push" if step == pushed else None for step in range(10)]
    expected = np.array(counts) + 1
    assert fit(data, "y", plain=True).transition == approx(expected / expected.sum(1)[:, None])


def test_margins_left_unlabelled_around_each_change_cost_next_to_nothing():
    def ride(seed, margin):
        random = np.random.default_rng(seed)
        lengths = random.integers(10, 30, 100)
        states = (np.arange(100) % 2).repeat(lengths)
        labels = np.array(["a", "b"], object)[states]
        for change in lengths.cumsum()[:-1]:
            labels[change - margin : change + margin] = None
        return states, {"x": random.normal(1.5 * states), "y": labels}

    model = fit(ride(0, margin=2)[1], "y")
    assert 1 / (1 - model.transition.diagonal()) == approx([19.5, 19.5], rel=0.1)
    states, later = ride(1, margin=0)
    truth = Model(2, {"x": Gaussian([0, 1.5], [1, 1])}, transition=[[0.95, 0.05], [0.05, 0.95]])
    ours, best = ((m.filter({"x": later["x"]}).argmax(1) == states).mean() for m in (model, truth))
    assert ours > best - 0.01


def test_each_action_gets_its_own_t():
    data = {
        "x": np.arange(7) / 3,
        "action": [None, "push", "wait", "push", None, "push", "push"],
        "y": ["shut", "open", "open", "open", "shut", "shut", "open"],
    }
    model = fit(data, "y", plain=True, smoothing=0)
    assert (model.states, model.actions.values) == (["open", "shut"], ["push", "wait"])
    assert model.actions.transitions["push"] == approx(np.array([[1, 0], [2 / 3, 1 / 3]]))
    assert model.transition[0] == approx([0, 1])


def test_missing_cells_leave_the_rest_of_their_row():
    data = {
        "x": [0, np.nan, 2, 4, 6, None],
        "c": ["u", "u", "NA", "none", "", "u"],
        "y": list("aaabbb"),
    }
    sensors = fit(data, "y", plain=True).sensors
    assert sensors["x"].kind.mean == approx([1, 5])
    assert sensors["c"].kind.values == ["none", "u"]
    assert sensors["c"].kind.likelihood == approx(np.array([[1 / 4, 3 / 4], [1 / 2, 1 / 2]]))


def test_kinds_come_from_the_data_unless_overruled():
    random = np.random.default_rng(0)
    data = {
        "id": random.permutation(60),
        "row": np.arange(60),
        "day": ["2024-01-02"] * 60,
        "flag": random.random(60) < 0.5,
        "code": random.integers(3, size=60),
        "count": random.integers(500, size=60),
        "range": [np.inf, *random.random(59)],
        "room": random.choice(["living room", "hall"], 60),
        "said": [f"{verb} to room {n} now" for verb in ("go", "drive") for n in range(30)],
        "y": random.integers(2, size=60),
    }
    said = []
    model = fit(data, "y", plain=True, report=said.append)
    assert {name: type(each.kind) for name, each in model.sensors.items()} == {
        **dict.fromkeys(["flag", "code", "room"], Categorical),
        "count": Gaussian,
        "range": Binned,
        "said": Text,
    }
    assert [line.split(":")[0][9:] for line in said if "left out" in line] == ["id", "row", "day"]
    kinds = {"code": "gaussian", "row": "binned", "room": "text"}
    model = fit(data, "y", kinds=kinds)
    assert [type(model.sensors[name].kind) for name in kinds] == [Gaussian, Binned, Text]


def test_the_default_adds_nothing_to_data_that_fits_the_textbook():
    sensors = {name: Gaussian([0, 1], [1, 1.5]) for name in "abc"}
    truth = Model(2, sensors, transition=[[0.95, 0.05], [0.1, 0.9]])
    model = fit(simulated(truth, 10_000), "y")
    assert model.transition == approx(truth.transition, abs=0.015)
    for sensor in model.sensors.values():
        edges = [-np.inf, *sensor.kind.bins, np.inf]
        shares = np.diff([norm.cdf(edges, 0, 1), norm.cdf(edges, 1, 1.5)])
        assert (sensor.weight, sensor.kind.likelihood) == (1, approx(shares, abs=0.02))


def test_copies_of_a_sensor_count_once_between_them():
    truth = Model(2, {"a": Gaussian([0, 2], [1, 1])})
    train, test = (simulated(truth, 4000, seed) for seed in (0, 1))
    best = evaluate(truth, test, "y")["classify"]["log_loss"]
    train, test = (each.assign(b=each.a, c=each.a, d=each.a) for each in (train, test))
    plain, default = (evaluate(fit(train, "y", plain=each), test, "y") for each in (True, False))
    assert default["classify"]["log_loss"] < 1.05 * best < plain["classify"]["log_loss"] / 1.5


def test_bins_find_what_a_gaussian_cannot():
    x = np.random.default_rng(0).uniform(0, 4, 2000)
    model = fit({"x": x, "y": x.astype(int) % 2}, "y")
    beside_the_edges = {"x": [0.98, 1.02, 1.98, 2.02, 2.98, 3.02]}
    assert model.classify(beside_the_edges)[:, 1] == approx([0, 1, 1, 0, 0, 1], abs=0.05)


def test_errors_that_last_do_not_make_the_filter_worse_than_no_filter():
    def recording(seed):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=300).repeat(40)
        return {"x": 2 * labels + random.normal(size=300).repeat(40), "y": labels}

    plain, default = (
        evaluate(fit(recording(0), "y", plain=each), recording(1), "y") for each in (True, False)
    )
    assert plain["filter"]["log_loss"] > 1.5 * plain["classify"]["log_loss"]
    assert default["filter"]["log_loss"] <= default["classify"]["log_loss"] + 1e-9


def test_scores_keep_their_meaning_and_learn_how_far_to_be_trusted():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=2000)
    said = np.where(random.random(2000) < 0.8, labels, 1 - labels)
    data = {"net": np.where(np.eye(2)[said] > 0, 0.999, 0.001), "y": labels}
    model = fit(data, "y", start=Model(2, {"net": Scores(2)}))
    assert model.transition is None
    assert model.classify({"net": [[0.999, 0.001]]})[0, 0] == approx(0.8, abs=0.03)


def test_the_largest_float_as_a_reading():
    x = np.append(np.arange(40) / 7, np.finfo(float).max)
    assert np.isfinite(fit({"x": x, "y": x > 3}, "y").classify({"x": x[:-1]})).all()


def test_a_model_as_the_start_keeps_its_settings():
    door = load(CONFIG / "door.yaml")
    data = [simulated(door, 6, seed) for seed in range(400)]
    model = fit(data, "y", start=door)
    assert model.sensors["camera"].source == door.sensors["camera"].source
    assert (model.transition == np.eye(2)).all()
    assert model.actions.transitions["push"] == approx(door.actions.transitions["push"], abs=0.07)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"x": [1.5, 2.5], "y": ["a", "a"]}, "two states"),
        ({"x": [1.5, 2.5], "y": [None, ""]}, "no row has a label"),
        ({"x": [1.5, 2.5], "y": ["a"]}, "1 labels for 2 rows"),
        ({"x": [1.5, 2.5], "why": ["a", "b"]}, "unknown column 'y'"),
        ({"y": ["a", "b"]}, "no column"),
        ({"x": [], "y": []}, "no usable reading"),
        ({"x": np.eye(2), "y": ["a", "b"]}, "one value in each row"),
        ([[1.5, "a"]], "expected a path"),
    ],
)
def test_bad_data_is_explained(data, cause):
    with pytest.raises(DataError, match=cause):
        fit(data, "y")


def test_many_sensors_and_few_rows_give_one_weight_if_counted_and_a_useful_model():
    digits = pytest.importorskip("sklearn.datasets").load_digits(as_frame=True).frame
    digits = digits.sample(frac=1, random_state=3)
    kinds = dict.fromkeys(digits.columns[:-1], "gaussian")
    counted = fit(digits[:60], "target", kinds=kinds, history=False)
    assert len({each.weight for each in counted.sensors.values()}) == 1
    scores = evaluate(fit(digits[:60], "target"), digits[60:500], "target")
    assert scores["classify"]["log_loss"] < np.log(10) / 2


def test_with_identity_a_gap_in_the_labels_starts_a_new_episode(write):
    states = (np.arange(60) % 2).repeat(24)
    labels = np.where(np.arange(len(states)) % 24 < 20, np.array(["a", "b"])[states], "")
    x = np.random.default_rng(0).normal(0.8 * states)
    skeleton = write("s.yaml", "transition: identity\nsensors: {x: {}}")
    model = fit({"x": x, "y": labels.tolist()}, "y", start=skeleton)
    # The readings are independent, so the textbook's filter is the right one.
    assert (model.transition == np.eye(2)).all() and model.evidence_weight >= 0.7


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
@pytest.mark.parametrize("labels", [np.array([0, 1, 1]), pd.Series(list("abb")), list("abb")])
def test_arrays_are_pointed_to_the_estimator(form, labels):
    with pytest.raises(DataError, match=r"bayes_filter\.estimator\.BayesClassifier"):
        fit(form([[1.0], [2.0], [3.0]]), labels)


def made_up(seed, rows):
    """A source of 2 to 4 states and 1 to 20 sensors, whose noise may last: two days of it."""
    random = np.random.default_rng(seed)
    states, sensors, dwell = random.integers(2, 5), random.choice([1, 3, 20]), random.choice([1, 8])
    means = random.normal(size=(states, sensors)) * random.choice([0, 0.5, 1.5])
    lasting = random.choice([0, 0.7])

    def day(rows):
        y = np.cumsum((random.random(rows) < 1 / dwell) * random.integers(1, states, rows)) % states
        noise = lfilter([1], [1, -lasting], random.normal(size=(rows, sensors)), axis=0)
        return pd.DataFrame(means[y] + noise).add_prefix("x").assign(y=y)

    while (train := day(rows)).y.nunique() < states:
        pass
    return train, day(500)


@pytest.mark.parametrize("rows", [25, 60])
def test_with_few_rows_it_is_never_much_worse_than_the_prior_and_better_on_average(rows):
    ratios = []
    for seed in range(15):
        train, test = made_up(seed, rows)
        model = fit(train, "y", sensors=list(train)[:-1], period=1)
        scores, blind = evaluate(model, test, "y"), -np.log(model.prior[test.y]).mean()
        ratios += [scores[mode]["log_loss"] / blind for mode in ("classify", "filter")]
    assert max(ratios) < 1.25 and np.mean(ratios) < 0.9


def test_it_says_when_it_never_names_a_state():
    random, said = np.random.default_rng(0), []
    y = np.where(random.random(2000) < 0.03, "slip", random.choice(["go", "stop"], 2000))
    fit({"x": random.normal(3 * (y == "stop")), "y": y}, "y", report=said.append)
    assert said[-1].startswith("never the likeliest state on held-out steps: slip; ")
    fit(
        {"x": random.normal(3 * (y == "stop") - 6 * (y == "slip")), "y": y}, "y", report=said.append
    )
    assert "never" not in said[-1]


def test_a_plain_fit_with_weights_is_one_with_the_recordings_repeated():
    truth = load(CONFIG / "blocked_path.yaml")
    old, new = simulated(truth, 600, seed=1), simulated(truth, 300, seed=2)
    weighted = fit([old, new], "y", weights=[1, 3], plain=True, smoothing=0)
    repeated = fit([old, new, new, new], "y", plain=True, smoothing=0)
    assert weighted.filter(old.drop(columns="y")) == approx(repeated.filter(old.drop(columns="y")))


def test_weights_let_a_few_labels_from_a_new_site_correct_a_model_and_keep_the_old_site():
    def site(seed, rows, offset):
        random = np.random.default_rng(seed)
        y = random.integers(2, size=rows // 10).repeat(10)
        return {"x": random.normal(y + offset, 0.2), "z": random.normal(y, 0.4), "y": y}

    old, new = site(0, 8000, 0), site(1, 400, 1)
    even, weighted = (fit([old, new], "y", weights=each) for each in (None, [1, 10]))

    def accuracy(model, offset):
        return evaluate(model, site(2, 2000, offset), "y")["filter"]["accuracy"]

    assert accuracy(weighted, 1) > accuracy(even, 1) + 0.1
    assert accuracy(weighted, 0) > 0.9


def tracks(seed, objects):
    """Objects that come and go, and a detector that names their class rightly 3 times in 4."""
    random, classes = np.random.default_rng(seed), np.array(["bike", "car", "person"])
    firsts, lengths = random.integers(2000, size=objects), random.integers(60, 120, objects)
    truth = random.integers(3, size=objects).repeat(lengths)
    wrong = (random.random(len(truth)) > 0.75) * random.integers(1, 3, len(truth))
    steps = np.concatenate([first + np.arange(n) for first, n in zip(firsts, lengths, strict=True)])
    table = pd.DataFrame({"time": steps / 10, "track": np.arange(objects).repeat(lengths)})
    table = table.assign(said=classes[(truth + wrong) % 3], y=classes[truth])
    return table[random.random(len(table)) < 0.8].sort_values("time", kind="stable")


def test_with_an_id_each_object_is_a_sequence(cli, tmp_path):
    train, test, path = tmp_path / "train.csv", tmp_path / "test.csv", tmp_path / "model.yaml"
    tracks(0, 100).to_csv(train, index=False)
    tracks(1, 100).to_csv(test, index=False)
    outcome = cli("fit", train, "--label", "y", "--id", "track", "-o", path)
    assert "objects: expire " in outcome.err, outcome.err
    model = load(path)
    assert (list(model.sensors), model.objects.column) == (["said"], "track")
    assert 0.5 <= model.objects.expire <= 2 and 0 < model.forget <= 0.01
    assert model.transition == approx(np.eye(3), abs=0.002)
    assert evaluate(model, test, "y")["filter"]["accuracy"] > 0.97


def test_a_column_called_id_draws_a_hint():
    said = []
    fit(tracks(0, 10).rename(columns={"track": "id"}), "y", plain=True, report=said.append)
    assert "if id names tracked objects, give --id id" in said
