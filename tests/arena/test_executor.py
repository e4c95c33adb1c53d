"""The one executor, and the keywords that configure it."""

import itertools
import threading
from functools import partial

import pytest

from chupate.arena import compare, evaluate, rate, tournament
from chupate.arena.runner.executor import Executor, Task
from chupate.arena.runner.options import Options


def endless_tasks(work, **fields):
    return (Task(str(number), partial(work, str(number)), **fields) for number in itertools.count())


def test_results_come_in_order_though_a_later_task_finishes_first():
    second_done, finished = threading.Event(), []

    def work(name):
        assert name != "0" or second_done.wait(30)
        return name

    def on_done(result):
        finished.append(result)
        second_done.set()

    executor = Executor(Options({}), worth_processes=False, threads=2)
    assert list(executor.map(itertools.islice(endless_tasks(work, on_done=on_done), 2))) == ["0", "1"]
    assert finished == ["1", "0"]


@pytest.mark.parametrize("threads", [1, 3])
def test_closing_the_results_stops_the_work(threads):
    executor, started, ended = Executor(Options({}), worth_processes=False, threads=threads), [], []

    def work(name):
        started.append(name)
        assert name == "0" or executor.stopping.wait(30)
        ended.append(name)

    results = executor.map(endless_tasks(work))
    next(results)
    results.close()
    assert sorted(started) == sorted(ended)
    assert len(started) <= (1 if threads == 1 else threads + 1)


@pytest.mark.parametrize(
    ("question", "agents"),
    [(evaluate, ["random"] * 2), (compare, ["random"] * 2), (tournament, [["random"] * 2]), (rate, ["random"])],
)
def test_an_unknown_keyword_is_refused_by_name(question, agents):
    with pytest.raises(TypeError, match="'thread'"):
        question(*agents, thread=2)
