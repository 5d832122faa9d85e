"""A node's thread for slow work."""

import threading

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from std_srvs.srv import Empty

from bayes_filter.ros.common.worker import Worker
from bayes_filter.ros.filter.services import Deferred, allow_deferring


@pytest.fixture
def gate():
    """Holds a job up until it is set."""
    yield (event := threading.Event())
    event.set()


def test_jobs_finish_in_order_and_the_oldest_make_way(robot, gate):
    worker, done, started = Worker(robot.node), [], threading.Event()

    def finish(outcome):
        done.append((outcome.result(), threading.current_thread()))

    worker.add("map", lambda: (started.set(), gate.wait()), finish)
    assert started.wait(30)
    for number in range(5):
        worker.add("scan", lambda number=number: number, finish, most=2)
    worker.add("belief", lambda: "shown", finish)
    worker.cancel("map")
    gate.set()
    robot.until(lambda: len(done) == 3)
    assert done == [(each, threading.current_thread()) for each in (3, 4, "shown")]
    assert worker.skipped == {"scan": 3}


def test_a_slow_service_in_the_same_process_holds_up_no_job(robot, gate):
    started, done = threading.Event(), []

    def serve(_, response):
        return Deferred(lambda: (started.set(), gate.wait()), lambda _: response)

    allow_deferring(robot.node.create_service(Empty, "slow", serve), Worker(robot.node))
    client = robot.node.create_client(Empty, "slow")
    robot.until(client.service_is_ready)
    answer = client.call_async(Empty.Request())
    robot.until(started.is_set)
    Worker(robot.node).add("scan", lambda: None, done.append)
    robot.until(lambda: done)
    assert not answer.done()
