"""The page that `--plot F.html` writes, in a real browser."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import CONFIG

import bayes_filter

START = 1_700_000_000
SKELETON = "{period: 0.5, sensors: {level: {per_step: mean}}}"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program)


class Page:
    def __init__(self, tab):
        self.tab = tab

    def view(self):
        return self.tab.evaluate("plot.layout.xaxis.range")

    def pixel(self, seconds):
        box, (first, last) = self.tab.locator(".nsewdrag").nth(1).bounding_box(), self.view()
        across = (seconds - first) / (last - first)
        return box["x"] + box["width"] * across, box["y"] + box["height"] / 2

    def drag(self, start, end):
        self.tab.mouse.move(*self.pixel(start))
        self.tab.mouse.down()
        self.tab.mouse.move(*self.pixel(end), steps=3)
        self.tab.mouse.up()

    def zoom(self, start, end):
        self.tab.check("[value=zoom]")
        self.drag(start, end)
        self.tab.wait_for_function("first => plot.layout.xaxis.range[0] > first", arg=start / 2)

    def label(self, start, end, name):
        before = self.tab.inner_text("#status")
        self.tab.fill("#name", name)
        self.drag(start, end)
        self.tab.locator("#status").filter(has_not_text=before).wait_for()

    def save(self, path):
        with self.tab.expect_download() as download:
            self.tab.click("#save")
        download.value.save_as(path)
        return pd.read_csv(path)

    def traces(self):
        return self.tab.evaluate("plot.data")


@pytest.fixture
def plotted(browser, cli, tmp_path):
    """plotted(*command) -> its page, opened. No script may fail, or ask for another file."""
    context, problems = browser.new_context(offline=True), []
    context.set_default_timeout(120_000)
    path = tmp_path / "page.html"

    def plotted(*command):
        outcome = cli(*command, "--plot", path)
        assert outcome.status == 0, outcome.err
        tab = context.new_page()
        tab.on("pageerror", problems.append)
        tab.on("console", lambda line: line.type == "error" and problems.append(line.text))
        tab.on("request", lambda asked: asked.url == path.as_uri() or problems.append(asked.url))
        tab.goto(path.as_uri())
        tab.wait_for_selector("body[data-ready]")
        return Page(tab)

    yield plotted
    context.close()
    assert not problems


@pytest.fixture
def tank(tmp_path):
    """Twenty minutes in which the level is high from 600 to 630 s."""
    seconds = np.arange(0, 1200, 0.25)
    level = np.random.default_rng(0).normal(1 + 4 * ((seconds >= 600) & (seconds < 630)), 0.2)
    pd.DataFrame({"time": START + seconds, "level": level}).to_csv(
        tmp_path / "tank.csv", index=False
    )
    return tmp_path / "tank.csv"


def test_fit_learns_from_spans_that_were_dragged_out_after_a_zoom(plotted, write, tank, tmp_path):
    skeleton = write("skeleton.yaml", SKELETON)
    page = plotted("extract", skeleton, tank)
    page.zoom(560, 670)
    assert page.view() == approx([560, 670], abs=3)
    page.label(570, 600, "low")
    page.label(630, 600, "high")
    page.label(630, 660, "low")
    spans = page.save(tmp_path / "labels.csv")
    assert list(spans["label"]) == ["low", "high", "low"]
    assert [*spans["start"], spans["end"][2]] == approx([570, 600, 630, 660], abs=0.25)
    assert list(spans["end"][:2]) == list(spans["start"][1:])

    model = bayes_filter.fit(tank, labels=tmp_path / "labels.csv", start=skeleton, history=False)
    rows = bayes_filter.replay(model, tank)
    high = rows["time"][rows["state"] == "high"] - START
    assert (high.min(), high.max(), len(high)) == (600.5, 630, 60)


def test_given_labels_are_corrected_and_those_out_of_view_are_kept(plotted, write, tank, tmp_path):
    spans = [(0.123, 590, "low"), (590, 630, "hihg"), (640, 650, "slip"), (1100, 1200, "low")]
    lines = [f"{START + start},{START + end},{label}\n" for start, end, label in spans]
    labels = write("labels.csv", "start,end,label\n" + "".join(lines))
    skeleton = write("skeleton.yaml", SKELETON)
    page = plotted("extract", skeleton, tank, "--labels", labels, "--between", 500, 700)
    assert page.view() == [500, 700]
    rows = page.tab.locator("#spans div")
    rows.nth(2).get_by_label("delete").click()
    rows.nth(2).wait_for(state="detached")
    for row, field, text in (1, "label", "high"), (0, "end", "600"):
        box = rows.nth(row).get_by_label(field, exact=True).element_handle()
        box.fill(text)
        box.press("Enter")
        box.wait_for_element_state("hidden")  # the rows are made again
    page.label(520, 540, "mistake")
    page.tab.click("#undo")
    saved = page.save(labels).to_numpy().tolist()
    assert saved == [[0.123, 600, "low"], [600, 630, "high"], [1100, 1200, "low"]]


def test_names_stay_text_on_the_page_and_in_the_labels(plotted, cli, write, tmp_path):
    odd = "</script><i>%{x}&amp;"
    model = write(
        "m.yaml",
        f"""
        states: ['{odd}', '<b>']
        transition: [[0.9, 0.1], [0.1, 0.9]]
        sensors: {{seen: {{values: ['<u>', '@PAGE@'], likelihood: [[0.9, 0.1], [0.1, 0.9]]}}}}
        """,
    )
    data = write("<s>.csv", "time,seen\n" + "".join(f"{at},<u>\n" for at in range(20)))
    page = plotted("replay", model, data)
    assert page.tab.title().startswith("<s>.csv")
    drawn = page.tab.locator("#plot text").all_text_contents()
    assert {odd, "<b>", "<u>", "@PAGE@"} <= set(drawn)
    page.label(2, 18, '=SUM("a", <i>)')
    assert list(page.save(tmp_path / "labels.csv")["label"]) == ['\'=SUM("a", <i>)']
    assert cli("extract", model, data, "--labels", tmp_path / "labels.csv").status == 0
    page = plotted("replay", model, data, "--labels", tmp_path / "labels.csv")
    assert '=SUM("a", <i>)' in page.tab.locator("#plot text").all_text_contents()


def test_a_spike_and_a_dropout_show_among_many_steps(plotted, tmp_path):
    seconds, laser = np.arange(100_000) / 10, np.full(100_000, 3.0)
    laser[65_432] = 0.25
    rows = pd.DataFrame({"time": seconds, "laser": laser}).drop(range(30_001, 30_020))
    rows.to_csv(tmp_path / "long.csv", index=False)
    page = plotted("replay", CONFIG / "obstacle.yaml", tmp_path / "long.csv")
    traces = page.traces()
    (readings,) = [each for each in traces if each.get("name") == "laser"]
    assert len(readings["x"]) < 2000 and readings["x"][readings["y"].index(0.25)] == 6543.2
    bars = [text for each in traces for text in each.get("hovertext", ())]
    assert "3000 to 3002: no readings" in bars
    widths = [each.bounding_box()["width"] for each in page.tab.locator(".bars path").all()]
    assert len(widths) == len(bars) and min(widths) >= 1.5


def test_data_with_no_times_is_drawn_but_cannot_be_labelled(plotted, write):
    page = plotted("replay", CONFIG / "umbrella.yaml", write("d.csv", "umbrella\n1\n0\n1\n"))
    assert page.view() == [1, 4] and not page.tab.is_visible("#save")


def test_objects_are_chosen_by_a_click_and_labelled_one_by_one(plotted, write, tmp_path):
    skeleton = write("skeleton.yaml", "{objects: {expire: 2}, sensors: {size: {}}}")
    rows = [f"{at},007,1\n" * (at < 40) + f"{at},<b>,5\n" * (at >= 20) for at in range(60)]
    data = write("d.csv", "time,id,size\n" + "".join(rows))
    labels = write("labels.csv", "id,label\ngone,cart\n<b>,van\n")
    page = plotted("extract", skeleton, data, "--labels", labels)
    bar = page.tab.locator(".bars .point", has_text="id <b>").first.locator("path").bounding_box()
    page.tab.mouse.move(bar["x"] + bar["width"] / 2, bar["y"] + bar["height"] / 2)
    page.tab.locator(".hovertext").wait_for()
    page.tab.mouse.down()
    page.tab.mouse.up()
    page.tab.wait_for_function("() => object.value === '<b>'")
    assert {y for each in page.traces() if each.get("name") == "size" for y in each["y"]} == {5}
    page.tab.fill("#name", "truck")
    page.tab.get_by_label("delete").click()
    page.tab.click("#life")
    page.tab.fill("#object", "007")
    page.tab.get_by_text("0 of 2 in view").wait_for()
    page.label(10, 30, "car")
    spans = page.save(labels)
    assert list(zip(spans["id"], spans["label"], strict=True)) == [
        ("gone", "cart"),
        ("007", "car"),
        ("<b>", "truck"),
    ]
    with pytest.warns(UserWarning, match="such as 'gone'"):
        table = bayes_filter.extract(skeleton, data, labels=labels)
    counts = table.groupby(["id", "label"]).size()
    assert dict(counts) == {("007", "car"): approx(20, abs=1), ("<b>", "truck"): 40}


def test_of_values_that_are_numbers_the_greatest_is_on_top(plotted, write):
    skeleton = write("skeleton.yaml", "sensors: {gear: {values: [2, 10, 1]}}")
    page = plotted("extract", skeleton, write("d.csv", "gear\n1\n10\n2\n"))
    (points,) = [each for each in page.traces() if each.get("name") == "gear"]
    assert (points["y"], points["text"]) == ([2, 0, 1], ["1", "10", "2"])
    assert page.tab.evaluate("plot.layout.yaxis2.range") == [2.5, -0.5]
