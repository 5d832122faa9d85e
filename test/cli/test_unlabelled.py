"""`fit` with no labels."""

import pytest
from support import CONFIG

import bayes_filter


def test_clusters_find_a_simulated_model_again_and_replay_takes_them(cli, tmp_path):
    data, found = tmp_path / "data.csv", tmp_path / "found.yaml"
    cli("simulate", CONFIG / "umbrella.yaml", "--steps", 2000, "--seed", 0, "-o", data)
    outcome = cli("fit", data, "--clusters", 2, "-o", found)
    assert outcome.status == 0, outcome.err
    assert "state_1: " in outcome.err and "umbrella is " in outcome.err
    assert list(bayes_filter.load(found).sensors) == ["umbrella"]
    assert len(cli("replay", found, data).numbers("p_state_0")) == 2000
    assert cli("fit", data, "--clusters", 2).out == found.read_text()


def test_clusters_fill_in_a_skeleton_and_keep_its_comments(cli, write):
    skeleton = write(
        "s.yaml",
        """
        format: 1
        period: 1
        sensors:
          shake: {column: z, per_step: std}  # how rough it is
        """,
    )
    rough = [(n // 200) % 2 for n in range(2000)]
    rows = [
        f"{n / 10},{(n * 7 % 11) * (1 + 9 * now)}" for n, now in enumerate(rough) if n // 100 != 7
    ]
    data = write("d.csv", "\n".join(["time,z", *rows]))
    outcome = cli("fit", data, "--from", skeleton, "--clusters", 2)
    assert "# how rough it is" in outcome.out, outcome.err
    means = bayes_filter.load(write("m.yaml", outcome.out)).sensors["shake"].kind.mean
    assert sorted(means) == pytest.approx([3.1, 31], rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--from", CONFIG / "door_and_person.yaml"], "cannot be written back into 'variables'"),
        (["--from", CONFIG / "door_and_person.yaml", "--clusters", 2], "'variables'"),
        (["--clusters", 2, "--label", "y"], "no use for --clusters"),
        (["--clusters", 2, "--plain"], "no use for --plain"),
        (["--clusters", 0], "two clusters or more"),
        ([], "--clusters, how many states to find"),
    ],
)
def test_a_refusal_comes_before_the_data_is_read(cli, write, arguments, cause):
    outcome = cli("fit", write("unreadable.csv", b"\x00\xff\x00"), *arguments)
    assert outcome.status == 2
    assert cause in outcome.err
