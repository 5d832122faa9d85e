import pytest
from pytest import approx

import bayes_filter
from bayes_filter.sensors import tokenise

# Manning, Raghavan and Schütze, "Introduction to Information Retrieval".
DOCUMENTS = {
    "words": [
        "Chinese Beijing Chinese",
        "Chinese Chinese Shanghai",
        "Chinese Macao",
        "Tokyo Japan Chinese",
    ],
    "class": ["China", "China", "China", "Japan"],
}


@pytest.mark.parametrize(
    ("kind", "china"), [("auto", 0.689759), ("multinomial", 0.689759), ("bernoulli", 0.191067)]
)
def test_china_and_japan(kind, china, tmp_path):
    model = bayes_filter.fit(DOCUMENTS, "class", kinds={"words": kind}, plain=True)
    bayes_filter.save(model, tmp_path / "model.yaml")
    texts = [
        "Chinese Chinese Chinese Tokyo Japan",
        "chinese, CHINESE chinese Tokyo Japan Oslo!",
        "",
    ]
    for each in model, bayes_filter.load(tmp_path / "model.yaml"):
        assert each.classify({"words": texts})[:, 0] == approx([china, china, 0.75], abs=1e-6)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Turn LEFT, 90°!", ["turn", "left", "90"]),
        ("Straße ＡＢ", ["strasse", "ab"]),
        ("Cafe\u0301", ["café"]),
        ("बत्ती जलाओ", ["बत्ती", "जलाओ"]),
        ("开灯ok", ["开", "灯", "开灯", "ok"]),
    ],
)
def test_words_in_any_script(text, tokens):
    assert tokenise(text) == tokens


def test_chinese_commands_survive_the_file(tmp_path):
    data = {
        "said": ["请打开灯", "把灯打开", "打开客厅的灯", "请关掉灯", "把灯关掉", "关掉卧室的灯"],
        "intent": ["开"] * 3 + ["关"] * 3,
    }
    bayes_filter.save(bayes_filter.fit(data, "intent"), tmp_path / "model.yaml")
    model = bayes_filter.load(tmp_path / "model.yaml")
    guesses = model.classify({"said": ["打开卧室的灯", "关掉厨房的灯"]}).argmax(axis=1)
    assert [model.states[guess] for guess in guesses] == ["开", "关"]


def test_a_string_topic_feeds_the_filter_and_the_service_sorts_text(robot, write, tmp_path):
    from bayes_filter.srv import Classify
    from std_msgs.msg import String

    skeleton = write("skeleton.yaml", "sensors: {words: {topic: said, type: std_msgs/msg/String}}")
    model = bayes_filter.fit(DOCUMENTS, "class", start=skeleton, plain=True)
    bayes_filter.save(model, tmp_path / "model.yaml", like=skeleton)
    robot.start(tmp_path / "model.yaml")
    text = "Chinese Chinese Chinese Tokyo Japan"
    assert robot.call("classify", Classify, values=[text]).confidence == approx(0.689759, abs=1e-6)
    # T's rows are [3/5, 2/5] and [1/2, 1/2], which take the prior's odds from 3 to 23/17.
    odds = 0.689759 / (1 - 0.689759) / 3 * 23 / 17
    belief = robot.step(robot.publisher("said", String), String(data=text))
    assert belief[0] == approx(odds / (1 + odds), abs=1e-6)
