"""Bags as recorders leave them: every whole message is read, and what is missing is said."""

import random
import resource
import shutil
import sqlite3
import warnings
from contextlib import closing

import pytest
from support.bag_writer import make, serialized, temperature, write_bag, write_mcap

pytest.importorskip("mcap")
import zstandard
from mcap.writer import IndexType
from rosbags.rosbag1 import Writer as Ros1Writer
from rosbags.typesys import Stores, get_typestore

from bayes_filter.errors import DataError
from bayes_filter.offline.bags.bag import open_bag


def notes(numbers, size=40):
    """Messages that each hold their own number, and noise that does not compress away."""
    return [
        ("/notes", n, make("std_msgs/String", f"{n} {random.Random(n).randbytes(size).hex()}"))
        for n in numbers
    ]


def snapshot(path):
    folder = path if path.is_dir() else path.parent
    return {each.name: each.read_bytes() for each in folder.iterdir() if each.is_file()}


def read(path, sent=None):
    """The messages' numbers, and the warnings. The bag must be left as it was."""
    before = snapshot(path)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with open_bag(path) as bag:
            found = [message.data for _, _, message in bag.messages(["/notes"])]
    assert snapshot(path) == before
    assert sent is None or found == [message.data for _, _, message in sent[: len(found)]]
    return [int(text.split()[0]) for text in found], " ".join(str(w.message) for w in caught)


def storage_file(bag):
    (path,) = (each for each in bag.iterdir() if each.suffix != ".yaml")
    return path


LAYOUTS = {
    "chunks": {},
    "zstd": {"compression": "ZSTD"},
    "lz4": {"compression": "LZ4"},
    "no message index": {"index_types": IndexType.CHUNK},
    "no index": {"index_types": IndexType.NONE},
    "no statistics": {"use_statistics": False},
    "no channels in the summary": {"repeat_channels": False},
    "no schemas in the summary": {"repeat_schemas": False},
    "no chunks": {"use_chunking": False},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_mcap_in_any_layout_comes_in_order_of_time(tmp_path, layout):
    numbers = random.Random(0).sample(range(300), 300)
    path = write_mcap(tmp_path / "a.mcap", notes(numbers, 4000), chunk_size=9e4, **LAYOUTS[layout])
    assert read(path) == (sorted(numbers), "")


@pytest.mark.parametrize("padding", [0, 4096])
@pytest.mark.parametrize("layout", ["chunks", "no chunks", "zstd", "lz4"])
def test_mcap_cut_anywhere_gives_its_whole_messages(tmp_path, layout, padding):
    sent = notes(range(60))
    path = write_mcap(tmp_path / "a.mcap", sent, chunk_size=1000, **LAYOUTS[layout])
    whole, counts = path.read_bytes(), []
    for cut in sorted(random.Random(0).sample(range(len(whole)), 60)):
        path.write_bytes(whole[:cut] + bytes(padding))
        try:
            numbers, said = read(path, sent)
            assert len(numbers) == len(sent) or "is cut off" in said
        except DataError as error:
            numbers = []
            assert "cut off" in str(error)
        counts.append(len(numbers))
        if "compression" not in LAYOUTS[layout]:
            # A string's last byte is a zero, which cannot be told from the padding.
            stored = whole[:cut].rstrip(b"\0") if padding else whole[:cut]
            assert len(numbers) == sum(serialized(message) in stored for *_, message in sent)
    assert counts == sorted(counts) and len(set(counts)) > 6 and counts[-1] == len(sent)


@pytest.mark.parametrize("compression", ["ZSTD", "LZ4"])
def test_half_a_compressed_chunk_gives_about_half_its_messages(tmp_path, compression):
    sent = notes(range(400), 1000)
    path = write_mcap(tmp_path / "a.mcap", sent, compression=compression)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 120 < len(read(path, sent)[0]) < 220


def test_a_chunk_that_fails_its_checksum_is_an_error(tmp_path):
    path = write_mcap(tmp_path / "a.mcap", notes(range(60)), chunk_size=1000)
    path.write_bytes(path.read_bytes().replace(b"31 ", b"99 "))
    with pytest.raises(DataError, match="is damaged"):
        read(path)


@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_mcap_with_no_chunks_is_read_up_to_a_damaged_record(tmp_path, fill):
    sent = notes(range(60), 4000)
    path = write_mcap(tmp_path / "a.mcap", sent, use_chunking=False)
    whole = path.read_bytes()
    at = whole.index(last := serialized(sent[40][2])) + len(last)
    path.write_bytes(whole[:at] + fill * 9 + whole[at + 9 :])
    numbers, said = read(path, sent)
    assert len(numbers) == 41 and f"is damaged at byte {at:,}" in said


@pytest.mark.parametrize("size", [40, 3000])  # The larger need pages of their own.
def test_sqlite_cut_anywhere_gives_the_messages_of_its_whole_pages(tmp_path, size):
    sent = notes(range(40_000 // size + 20), size)
    path = storage_file(write_bag(tmp_path / "bag", sent, "SQLITE3"))
    whole = path.read_bytes()
    # A message is whole once its start and its end, which may lie on another page, are there.
    ends = [max(whole.rfind(d[:40]), whole.rfind(d[-9:])) for d in (serialized(m[2]) for m in sent)]
    chance = random.Random(0)
    cuts = [*chance.sample(range(len(whole)), 40), *chance.sample(range(0, len(whole), 4096), 20)]
    for cut in [0, len(whole) - 1, *cuts]:
        path.write_bytes(whole[:cut])
        try:
            numbers, said = read(path, sent)
        except DataError as error:
            assert "cut off" in str(error) and cut < 40_000
        else:
            stored = next((n for n, end in enumerate(ends) if end >= cut // 4096 * 4096), len(sent))
            assert len(numbers) >= stored and "is cut off" in said


INSERT = "INSERT INTO messages (topic_id, timestamp, data) VALUES (1, ?, ?)"


def test_sqlite_with_no_journal_whose_last_write_was_torn(tmp_path):
    """rosbag2's default. Some pages are as they were before that write, and some as after."""
    sent = notes(range(400))
    path = storage_file(write_bag(tmp_path / "bag", sent[:200], "SQLITE3"))
    before = path.read_bytes()
    with closing(sqlite3.connect(path)) as database, database:
        database.executemany(INSERT, [(at * 10**9, serialized(each)) for _, at, each in sent[200:]])
    after, chance = path.read_bytes(), random.Random(0)
    for _ in range(30):
        pages = [slice(start, start + 4096) for start in range(0, len(after), 4096)]
        torn = (chance.choice([before[page] or after[page], after[page]]) for page in pages)
        path.write_bytes(b"".join(torn))
        numbers, _ = read(path)
        assert numbers[:200] == list(range(200)) and numbers == sorted(set(numbers))


def crash(bag, sent, journal_mode):
    """The files as they are while a recorder has `sent` in the bag, and more under way."""
    with closing(sqlite3.connect(storage_file(bag))) as database:
        database.executescript(f"PRAGMA journal_mode = {journal_mode}; PRAGMA cache_size = 1")
        for _, received, message in sent:
            with database:
                database.execute(INSERT, [received * 10**9, serialized(message)])
        database.executemany(INSERT, [(10**12, bytes(3000))] * 50)
        ignored = shutil.ignore_patterns("*.yaml")
        return shutil.copytree(bag, bag.with_name("a crash #1?"), ignore=ignored)


@pytest.mark.parametrize("journal_mode", ["WAL", "DELETE"])
def test_a_crashed_recorders_journal_is_taken_in(tmp_path, journal_mode):
    sent = notes(range(8))
    bag = crash(write_bag(tmp_path / "bag", sent[:3], "SQLITE3"), sent[3:], journal_mode)
    (tmp_path / "link.db3").symlink_to(bag / "bag.db3")
    for path in bag, bag / "bag.db3", tmp_path / "link.db3":
        numbers, said = read(path, sent)
        assert len(numbers) == 8 and "was left open" in said


def test_a_write_ahead_log_cut_anywhere(tmp_path):
    sent = notes(range(12))
    bag = crash(write_bag(tmp_path / "bag", sent[:3], "SQLITE3"), sent[3:], "WAL")
    log, counts = (bag / "bag.db3-wal").read_bytes(), []
    for cut in sorted(random.Random(0).sample(range(1, 90_000), 40)):
        (bag / "bag.db3-wal").write_bytes(log[:cut])
        numbers, said = read(bag, sent)
        counts.append(len(numbers))
        assert "was left open" in said
    assert counts == sorted(counts) and set(counts) == set(range(3, 13))


@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_compressed_with_no_metadata(tmp_path, storage, compression):
    bag = write_bag(tmp_path / "bag", notes(range(9)), storage, compression)
    (bag / "metadata.yaml").unlink()
    assert read(storage_file(bag)) == (list(range(9)), "")
    numbers, said = read(bag)
    assert numbers == list(range(9)) and ("has no metadata.yaml" in said) == (storage == "SQLITE3")


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_compressed_file_that_is_cut_off(tmp_path, storage):
    sent = notes(range(500), 1000)
    path = storage_file(write_bag(tmp_path / "bag", sent, storage, "FILE"))
    plain = zstandard.ZstdDecompressor().decompressobj().decompress(path.read_bytes())
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    numbers, said = read(path.parent, sent)
    assert len(numbers) > 100 and "is cut off" in said and "lacks messages" in said

    path.with_suffix("").write_bytes(plain)  # as when the recorder dies while it compresses
    assert read(path.parent) == (list(range(500)), "")


@pytest.fixture
def split(tmp_path):
    """Twelve files of two messages each, and no metadata."""
    for part in range(12):
        write_mcap(tmp_path / f"run_{part}.mcap", notes([2 * part, 2 * part + 1]))
    return tmp_path


def metadata(names, count):
    return f"""rosbag2_bagfile_information:
  version: 99
  storage_identifier: ""
  relative_file_paths: [{", ".join(names)}]
  topics_with_message_count: [{{topic_metadata: {{name: /notes}}, message_count: {count}}}]
"""


NAMES = [f"run_{part}.mcap" for part in range(12)]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (None, ""),
        (metadata(NAMES, 24), ""),
        (metadata([f"run/{name}" for name in NAMES], 0), ""),
        (metadata(NAMES[:2], 4), ""),
        (metadata(["renamed_0.mcap"], 24), ""),
        (metadata(NAMES, 30), "counts: 6 on /notes"),
        (metadata([*NAMES, "run_12.mcap"], 24), "without its missing run_12.mcap"),
        (metadata(NAMES, 24)[:120], "is damaged"),
        ("", "is damaged"),
        ("\0" * 99, "is damaged"),
    ],
)
def test_metadata_that_is_missing_or_wrong(split, text, warning):
    if text is not None:
        (split / "metadata.yaml").write_text(text)
    numbers, said = read(split)
    assert numbers == list(range(24)) and warning in said and bool(said) == bool(warning)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_bag_may_have_more_files_than_can_be_open(tmp_path, storage):
    (bag := tmp_path / "bag").mkdir()
    for part in range(40):
        path = storage_file(write_bag(tmp_path / f"run_{part}", notes([part]), storage))
        path.rename(bag / path.name)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with path.with_name("spare").open("w") as lowest_free:
        resource.setrlimit(resource.RLIMIT_NOFILE, (lowest_free.fileno() + 20, limits[1]))
    try:
        assert read(bag)[0] == list(range(40))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_an_empty_last_file_is_left_out(split):
    (split / "run_12.mcap").touch()
    numbers, said = read(split)
    assert numbers == list(range(24)) and "run_12.mcap is empty" in said
    with pytest.raises(DataError, match=r"run_12\.mcap is empty"):
        read(split / "run_12.mcap")


def test_files_named_as_lyrical_names_them(tmp_path):
    names = [f"{part}_my_run_2026_05_22-14_{part:02}_00.mcap" for part in range(12)]
    for part, name in enumerate(names):
        write_mcap(tmp_path / name, notes([part]))
    assert read(tmp_path) == (list(range(12)), "")
    (tmp_path / "metadata.yaml").write_text(metadata(names[:2], 2))  # The recording went on.
    assert read(tmp_path) == (list(range(12)), "")
    (tmp_path / "metadata.yaml").unlink()
    (tmp_path / names[10]).unlink()
    assert read(tmp_path)[1].endswith("without its missing 10_my_run_*.mcap")


def test_a_sqlite_bag_in_rosbag2s_first_form(tmp_path):
    path = storage_file(write_bag(tmp_path / "bag", notes(range(3)), "SQLITE3"))
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            "CREATE TABLE old AS SELECT id, name, 'std_msgs/String' AS type FROM topics;"
            "DROP TABLE topics; DROP TABLE message_definitions; ALTER TABLE old RENAME TO topics"
        )
    text = metadata([path.name], 3).replace("topic_metadata", "topic_and_type")
    path.with_name("metadata.yaml").write_text(text)
    assert read(path.parent) == ([0, 1, 2], "")


def test_a_copy_is_never_counted_twice(split):
    shutil.copy(split / "run_3.mcap", split / "recovered.mcap")
    with pytest.raises(DataError, match="cover the same time"):
        read(split)
    (split / "metadata.yaml").write_text(metadata(NAMES, 24))
    numbers, said = read(split)
    assert numbers == list(range(24)) and "not read: recovered.mcap" in said


def test_a_damaged_message_is_set_aside_even_if_it_is_the_first(tmp_path):
    path = storage_file(write_bag(tmp_path / "bag", notes(range(5)), "SQLITE3"))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE messages SET data = substr(data, 1, 6) WHERE id IN (1, 4)")
    numbers, said = read(path)
    assert numbers == [1, 2, 4] and "/notes: 2 message(s) set aside" in said


def write_ros1(path, messages):
    store = get_typestore(Stores.ROS1_NOETIC)
    writer = Ros1Writer(path)
    writer.set_compression(Ros1Writer.CompressionFormat.BZ2)
    with writer:
        publishers = [
            writer.add_connection("/notes", "std_msgs/msg/String", typestore=store, callerid=name)
            for name in "ab"
        ]
        for _, received, message in messages:
            data = store.serialize_ros1(message, "std_msgs/msg/String")
            writer.write(publishers[received % 2], received * 10**9, data)
    return path


def test_ros_1(tmp_path):
    path = write_ros1(tmp_path / "run.bag", notes(range(9)))
    assert read(path) == (list(range(9)), "")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(DataError, match="rosbag reindex"):
        read(path)


@pytest.mark.parametrize("magic", ["#ROSRECORD V1.2", "#ROSLOG V1.1", "#ROSBAG V1.3"])
def test_an_old_ros_1_bag_is_called_old_and_not_damaged(tmp_path, magic):
    (path := tmp_path / "run.bag").write_bytes(f"{magic}\n".encode() + bytes(99))
    with pytest.raises(DataError, match=f"is too old: .* format {magic[-3:]}") as caught:
        read(path)
    assert "damaged" not in caught.value.cause.removeprefix(str(path))


@pytest.mark.parametrize(
    "write",
    [
        lambda path, sent: write_bag(path, sent, "SQLITE3"),
        lambda path, sent: write_mcap(path.with_suffix(".mcap"), sent, chunk_size=2000),
        lambda path, sent: write_ros1(path.with_suffix(".bag"), sent),
    ],
)
def test_a_sample_comes_from_all_through_the_bag(tmp_path, write):
    with open_bag(write(tmp_path / "run", notes(range(2000), 4))) as bag:
        times = [received / 1e9 for _, received, _ in bag.messages(["/notes"], every=5)]
        assert bag.span == (0, 1999 * 10**9)
    assert 300 < len(times) < 500 and {time // 500 for time in times} == {0, 1, 2, 3}


def test_a_sample_of_many_small_files_is_small_too(tmp_path):
    for part in range(100):
        write_mcap(tmp_path / f"run_{part}.mcap", notes(range(5 * part, 5 * part + 5), 4))
    with open_bag(tmp_path) as bag:
        times = [received / 1e9 for _, received, _ in bag.messages(["/notes"], every=5)]
    assert len(times) == 100 and {time // 125 for time in times} == {0, 1, 2, 3}


def test_a_type_that_is_not_named_as_in_ros_gets_an_error(tmp_path):
    schemas = {"/notes": ("Note", "ros2msg", "string data")}
    with pytest.raises(DataError, match="'Note' is not the name of a ROS message type"):
        read(write_mcap(tmp_path / "a.mcap", notes(range(3)), schemas))


def test_a_missing_part_is_said_though_there_is_no_metadata(cli, tmp_path):
    for part in 1, 2, 4:
        write_mcap(tmp_path / f"run_{part}.mcap", [("/t", part, temperature(part, part))])
    outcome = cli("inspect", tmp_path)
    assert "3 messages" in outcome.out and outcome.err.endswith("its missing run_3.mcap\n")


def test_a_file_with_no_chunks_can_be_sampled(tmp_path):
    messages = [("/t", 1 + row, temperature(row)) for row in range(9)]
    with open_bag(write_mcap(tmp_path / "run.mcap", messages, use_chunking=False)) as bag:
        assert bag.span == (10**9, 9 * 10**9)
        assert next(bag.messages(["/t"], every=2))[2].temperature == 0
