"""Definitions in each form that a bag or a user has them. The messages are packed by hand."""

import sqlite3
import struct
from contextlib import closing

import pytest
from support.bag_writer import temperature, write_bag, write_mcap

pytest.importorskip("mcap")
from bayes_filter.errors import DataError
from bayes_filter.offline.bags.bag import open_bag

CDR = b"\0\1\0\0"
RULE = "\n" + "=" * 80 + "\n"
LEVEL_IDL = """// generated from rosidl_adapter/resource/msg.idl.em
#include "builtin_interfaces/msg/Time.idl"
#include <tank/msg/Litres.idl>
module tank { module msg {
  struct Level { builtin_interfaces::msg::Time at; tank::msg::Litres left; };
}; };
"""
LITRES_IDL = "module tank { module msg { struct Litres { double value; }; }; };\n"
LEVEL_MSG = "# Füllstand\nbuiltin_interfaces/Time at\nLitres left"
LEVEL = CDR + struct.pack("<iId", 7, 0, 2.5)

FILL_SRV = "Litres wanted\n---\nbool done\n"
EVENT = CDR + struct.pack("<B3xiI16s4xqI4xdI", 1, 7, 0, bytes(16), 3, 1, 2.5, 0)
DRAIN_ACTION = "# goal\n---\nbool empty\n---\nLitres left\n"
FEEDBACK = CDR + struct.pack("<16sd", bytes(16), 2.5)
LITRES = f"{RULE}MSG: tank/Litres\nfloat64 value\n"


@pytest.fixture
def decoded(tmp_path):
    def decoded(data, *schema, types=()):
        path = write_mcap(tmp_path / "a.mcap", [("/tank", 1, data)], {"/tank": schema})
        with open_bag(path, types) as bag:
            ((_, _, message),) = bag.messages(["/tank"])
        return message

    return decoded


@pytest.fixture
def sources(tmp_path):
    """A workspace's share/, with files beside ours that cannot be read."""
    texts = {
        "msg/Level.msg": LEVEL_MSG,
        "msg/Litres.msg": "float64 value",
        "msg/Broken.msg": "?!",
        "srv/Fill.srv": FILL_SRV,
        "action/Drain.action": DRAIN_ACTION,
    }
    for name, text in texts.items():
        (path := tmp_path / "share" / "tank" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "share"


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ros2msg", LEVEL_MSG + LITRES),
        ("ros2msg", (LEVEL_MSG + LITRES).replace("\n", "\r\n")),
        ("ros2idl", f"{RULE[1:]}IDL: tank/msg/Level\n{LEVEL_IDL}{RULE}IDL: tank/L\n{LITRES_IDL}"),
        ("omgidl", LITRES_IDL + LEVEL_IDL),
    ],
)
def test_the_bags_own_definition(decoded, language, text):
    message = decoded(LEVEL, "tank/msg/Level", language, text)
    assert (message.at.sec, message.left.value) == (7, 2.5)


@pytest.mark.parametrize("heading", ["tank/srv/Fill", "tank/srv/Fill_Event"])
def test_a_service_event_as_rosbag2_defines_it(decoded, heading):
    text = f"{RULE[1:]}SRV: {heading}\n{FILL_SRV}{LITRES}"
    event = decoded(EVENT, "tank/srv/Fill_Event", "unknown", text)
    assert (event.info.stamp.sec, event.request[0].wanted.value, event.response) == (7, 2.5, [])


@pytest.fixture
def from_sqlite(tmp_path):
    def from_sqlite(data, kind, *definition):
        (path,) = write_bag(tmp_path / "bag", [("/t", 1, temperature(0))], "SQLITE3").glob("*.db3")
        columns = "topic_type = ?, encoding = ?, encoded_message_definition = ?"
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE messages SET data = ?", [data])
            database.execute("UPDATE topics SET type = ?", [kind])
            database.execute(f"UPDATE message_definitions SET {columns}", definition)
        with open_bag(path) as bag:
            ((_, _, message),) = bag.messages(["/t"])
        return message

    return from_sqlite


@pytest.mark.parametrize("heading", ["", f"{RULE[1:]}SRV: tank/srv/Fill\n"])
def test_sqlite_defines_an_event_under_its_services_name(from_sqlite, heading):
    text = heading + FILL_SRV + LITRES
    event = from_sqlite(EVENT, "tank/srv/Fill_Event", "tank/srv/Fill", "ros2msg", text)
    assert event.request[0].wanted.value == 2.5


@pytest.mark.parametrize("text", ["", "# Sent at each stroke\n", "uint8 SPARE=1"])
def test_a_type_with_no_fields(decoded, from_sqlite, text):
    name, data = "tank/msg/Stroke", CDR + bytes(4)
    assert decoded(data, name, "ros2msg", text).__msgtype__ == name
    assert from_sqlite(data, name, name, "ros2msg", text).__msgtype__ == name


def test_a_service_whose_request_has_no_fields(from_sqlite):
    data = CDR + struct.pack("<B3xiI16s4xqIB3xI", 1, 7, 0, bytes(16), 3, 1, 0, 0)
    event = from_sqlite(data, "tank/srv/Vent_Event", "tank/srv/Vent", "ros2msg", "---\nbool done")
    assert (len(event.request), event.response) == (1, [])


def test_action_feedback_as_rosbag2_defines_it(decoded):
    text = f"{RULE[1:]}ACTION: tank/action/Drain\n{DRAIN_ACTION}{LITRES}"
    message = decoded(FEEDBACK, "tank/action/Drain_FeedbackMessage", "ros2msg", text)
    assert message.feedback.left.value == 2.5


@pytest.mark.parametrize("sourced", [False, True])
@pytest.mark.parametrize("text", ["", "?!"])
def test_definitions_from_files(decoded, sources, monkeypatch, sourced, text):
    def read(data, name):
        return decoded(data, f"tank/{name}", "unknown", text, types=[] if sourced else [sources])

    with pytest.raises(DataError, match=r"point to its \.action files with --types"):
        decoded(FEEDBACK, "tank/action/Drain_FeedbackMessage", "unknown", text)
    if sourced:
        monkeypatch.setenv("AMENT_PREFIX_PATH", str(sources.parent))
    assert read(LEVEL, "msg/Level").left.value == 2.5
    assert read(EVENT, "srv/Fill_Event").request[0].wanted.value == 2.5
    assert read(FEEDBACK, "action/Drain_FeedbackMessage").feedback.left.value == 2.5
    result = CDR + struct.pack("<B3xiI16s4xqIIb?", 2, 7, 0, bytes(16), 3, 0, 1, 4, True)
    (response,) = read(result, "action/Drain_GetResult_Event").response
    assert (response.status, response.result.empty) == (4, True)
    with pytest.raises(DataError, match=r"Broken\.msg is not a \.msg file"):
        read(LEVEL, "msg/Broken")


def test_a_clone_need_not_be_named_as_its_package(decoded, sources):
    clone = (sources / "tank").rename(sources / "tank-main")
    assert decoded(LEVEL, "tank/msg/Level", "", "", types=[clone]).left.value == 2.5


def test_a_definition_that_does_not_fit(decoded):
    with pytest.raises(DataError, match="does not fit any known definition of std_msgs/msg/Bool"):
        decoded(LEVEL, "std_msgs/msg/Bool", "", "")


@pytest.mark.parametrize(
    "text",
    [
        "wstring name",
        "Level inner",
        "float64[4000000000] litres",
        "module tank { module msg { struct Level { wstring name; }; }; };",
        "module tank { module msg { struct Level { wchar a; long double b; }; }; };",
        "module tank { module msg { struct Level { Missing a; }; }; };",
        "module tank { module msg { struct Level { double",
    ],
)
def test_a_definition_that_cannot_be_used_is_a_clear_error(decoded, text):
    with pytest.raises(DataError, match=r"--types|not the name of a ROS message type"):
        decoded(LEVEL, "tank/msg/Level", "unknown", text)


def test_topics_that_are_not_read_never_matter(tmp_path):
    schemas = {
        "/feedback": ("tank/action/Drain_FeedbackMessage", "unknown", ""),
        "/blank": ("", "", ""),
        "/json": ("foxglove.Log", "jsonschema", "{}", "json"),
    }
    messages = [*((topic, 1, b"\xff") for topic in schemas), ("/heat", 2, temperature(20))]
    with open_bag(write_mcap(tmp_path / "a.mcap", messages, schemas)) as bag:
        assert [message.temperature for *_, message in bag.messages(["/heat"])] == [20]
        with pytest.raises(DataError, match="/json is encoded as json"):
            bag.store("/json")
