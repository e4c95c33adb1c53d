"""Bots that wait, that err, and whose games are too dear to lose."""

import asyncio
import csv
import json
import multiprocessing
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

from chupate.agents import AgentError, Network, load_agent, mixture, with_search
from chupate.arena import compare, evaluate
from chupate.envs import Game, InputError, Rules, action_name


def first(observation, action_mask):
    return action_mask.argmax()


def figures(result):
    return [vars(standing) | {"name": None} for standing in result.standings]


def test_an_agent_may_answer_with_an_actions_name():
    expected = figures(evaluate(first, "random", Rules(3, speech=True), 60))
    for spelt in (str, str.upper, lambda name: f" {name}\n"):
        named = evaluate(
            lambda _, mask, spelt=spelt: spelt(action_name(mask.argmax())), "random", Rules(3, speech=True), 60
        )
        assert figures(named) == expected
    with pytest.raises(AgentError, match=r"'the red one' is not legal here. The legal actions are"):
        evaluate(lambda *_: "the red one", "random", games=2)


class Gambler:
    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    async def act(self, observation, action_mask):
        await asyncio.sleep(np.random.default_rng().random() / 1000)
        return self.random.choice(np.flatnonzero(action_mask))


class Counter:
    def reset(self):
        self.moves = 0

    def act(self, observation, action_mask):
        self.moves += 1
        return np.flatnonzero(action_mask)[self.moves % action_mask.sum()]


@pytest.mark.parametrize("bot", [first, Gambler, Gambler(), Counter], ids=["function", "class", "object", "memory"])
def test_any_concurrency_gives_the_figures_of_one_on_the_usual_deals(bot):
    one, many = (evaluate(bot, "random", Rules(3), 36, concurrency=n, per_deal=True) for n in (1, 8))
    assert one == many and np.array_equal(one.per_deal.wins, many.per_deal.wins)
    assert np.array_equal(one.per_deal.seeds, evaluate(first, "random", Rules(3), 36, per_deal=True).per_deal.seeds)


def test_an_asynchronous_bot_plays_wherever_a_plain_one_does_even_inside_a_loop():
    async def bot(observation, action_mask, history):
        return action_name(action_mask.argmax())

    async def as_in_a_notebook():
        return evaluate(bot, "random", games=20)

    assert figures(asyncio.run(as_in_a_notebook())) == figures(evaluate(first, "random", games=20))
    game = Game(seed=0)
    assert load_agent(bot).act(*game.observe(0).values(), game.seen_by(0)) == game.legal_actions()[0]


@pytest.mark.parametrize("kind", ["plain", "asynchronous"])
def test_so_many_calls_are_in_flight_and_never_two_of_one_deal(kind):
    flying, most, all_there = [], [], threading.Event()

    def arrive(history):
        flying.append(history)
        most.append(len(flying))
        if len(flying) == 5:
            all_there.set()

    def plain(observation, action_mask, history):
        arrive(history)
        assert all_there.wait(30)
        time.sleep(0.001)
        seen.append((history, list(flying)))
        flying.remove(history)
        return action_mask.argmax()

    async def asynchronous(observation, action_mask, history):
        return await asyncio.to_thread(plain, observation, action_mask, history)

    seen = []
    kept = evaluate(
        {"plain": plain, "asynchronous": asynchronous}[kind], "random", games=24, keep=24, concurrency=5
    ).kept

    def opening(history):
        return history.seat, tuple(event for event in history.events if event.kind in ("dealt", "start"))

    deal_of = {opening(game.seen_by(seat)): game.seed for game, _ in kept for seat in range(2)}
    assert (max(most), len(deal_of)) == (5, 24)
    assert all(len({deal_of[opening(each)] for each in others}) == len(others) for _, others in seen)


def test_one_slow_answer_holds_up_no_other_deal():
    others_done, calls = threading.Event(), []

    def bot(observation, action_mask):
        if calls.append(threading.get_ident()) or len(calls) == 1:
            assert others_done.wait(60)
        return action_mask.argmax()

    evaluate(bot, "random", games=40, concurrency=2, progress=lambda done, _: done >= 38 and others_done.set())
    assert others_done.is_set()


def test_a_bot_in_a_file_imports_its_neighbours_from_many_threads(chupate, refused):
    Path("mine").mkdir()
    Path("mine/pick.py").write_text("FIRST = 0")
    Path("mine/bot.py").write_text(
        "import time\ndef play(_, m):\n    time.sleep(0.001)\n    import pick\n    return m.nonzero()[0][pick.FIRST]"
    )
    words = "eval", "mine/bot.py:play", "random", "--games", 60, "--json", "--concurrency"
    assert chupate(*words, 8).out == chupate(*words, 1).out != ""
    assert "pick" not in sys.modules
    assert "Leave out threads" in refused(*words, 2, "--threads", 2)
    assert "concurrency=0" in refused(*words, 0)


@pytest.mark.parametrize("picks", [(0, 0), (0, -1)], ids=["alike", "unlike"])
def test_two_bots_in_flight_get_their_own_neighbours_and_leave_them_to_no_later_bot(picks):
    for folder, pick in zip("ab", picks, strict=True):
        Path(folder).mkdir()
        Path(folder, "pick.py").write_text(f"AT = {pick}")
        Path(folder, "bot.py").write_text(
            "import time\ndef play(_, m):\n    time.sleep(0.001)\n    import pick\n    return m.nonzero()[0][pick.AT]"
        )
    one, many = (evaluate("a/bot.py:play", "b/bot.py:play", games=40, concurrency=n) for n in (1, 3))
    assert (sys.modules.pop("pick", None), one) == (None, many)


def test_a_cancelled_call_is_the_bots_error():
    async def bot(observation, action_mask):
        raise asyncio.CancelledError

    with pytest.raises(AgentError, match="bot raised CancelledError"):
        evaluate(bot, "random", games=2)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_an_asynchronous_bot_answers_in_a_forked_process_too():
    async def bot(observation, action_mask):
        return action_mask.argmax()

    agent, seen = load_agent(bot), Game(seed=0).observe(0).values()
    agent.act(*seen)
    child = multiprocessing.get_context("fork").Process(target=agent.act, args=seen)
    child.start()
    child.join(20)
    child.kill()
    assert child.exitcode == 0


def test_after_one_deal_fails_another_does_not_play_its_step_out():
    both_there, calls = threading.Barrier(2), []

    def bot(observation, action_mask):
        calls.append(1)
        if len(calls) <= 2 and both_there.wait(30):
            raise ConnectionError
        time.sleep(0.5)
        return action_mask.argmax()

    with pytest.raises(AgentError, match="ConnectionError"):
        evaluate(bot, bot, Rules(4), games=8, concurrency=2)
    assert len(calls) == 2


def shy_of_sotas(observation, action_mask):
    """It has no idea which suit to name."""
    return "purple" if action_mask[48] else action_mask.argmax()


def namings(game, names, name):
    return sum(48 <= move.action < 52 and names[move.seat] == name for move in game.history)


def test_an_illegal_answer_stops_the_games_or_is_replaced_and_counted():
    with pytest.raises(AgentError, match="purple"):
        evaluate(shy_of_sotas, "random", games=100)
    result, again = (evaluate(shy_of_sotas, "random", games=100, keep=100, on_illegal="random") for _ in range(2))
    shy, other = result.standings
    assert shy.illegal == sum(namings(*kept, "shy_of_sotas") for kept in result.kept) > 10
    assert (other.illegal, result.cut_off, again.standings) == (0, 0, result.standings)
    moves = [move for game, names in result.kept for move in game.history if names[move.seat] == "shy_of_sotas"]
    assert {move.action for move in moves} >= {48, 49, 50, 51}
    assert shy.illegal < shy.decisions < len(moves)


@pytest.mark.parametrize("players", [2, 4])
def test_a_forfeit_gives_the_game_to_the_other_seat_with_the_fewest_cards(players):
    result = evaluate(
        shy_of_sotas, ["random"] * (players - 1), games=200, keep=200, on_illegal="forfeit", per_deal=True
    )
    assert result.standings[0].illegal == sum(not game.over for game, _ in result.kept) > 10
    by_position = np.zeros(players)
    for game, _ in result.kept:
        others = [(game.seat + ahead * game.direction) % players for ahead in range(1, players)]
        by_position[game.winner if game.over else min(others, key=lambda seat: len(game.hand(seat)))] += 1 / 200
    assert np.mean([each.by_position for each in result.standings], 0) == pytest.approx(by_position)


def test_a_bot_with_memory_is_excused_too():
    class Silent(Counter):
        def act(self, observation, action_mask):
            return None

    silent = evaluate(Silent, "random", games=20, on_illegal="random").standings[0]
    assert silent.illegal == silent.decisions > 20


@pytest.mark.parametrize("command", ["eval BOT random", "compare BOT random", "tournament BOT random --concurrency 2"])
def test_the_report_shows_the_rate_of_illegal_answers(chupate, command):
    Path("bot.py").write_text("def play(*_): return 'no'")
    words = command.replace("BOT", "bot.py:play").split()
    printed = chupate(*words, "--games", 10, "--on-illegal", "random", "--out", "found").out
    assert "Illegal answers" in printed and "(100.0%)" in printed and "(0.0%)" in printed
    assert json.loads(next(Path("found").glob("*.json")).read_text())["on_illegal"] == "random"
    if words[0] == "eval":
        row, _ = csv.DictReader(Path("found/result.csv").read_text().splitlines())
        assert row["illegal"] == row["decisions"] != "0"


# It counts its calls in a file, and does what the file `fault` says from the call of that number on.
FRAGILE = """
import os, pathlib, signal

def play(observation, action_mask):
    with open("calls", "a") as calls:
        calls.write("x")
    number, _, fault = pathlib.Path("fault").read_text().partition(" ")
    if os.path.getsize("calls") >= int(number):
        exec(fault)
    return action_mask.argmax()
"""


def calls_made():
    count = Path("calls").stat().st_size
    Path("calls").unlink()
    return count


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        ("eval bot.py:play random --concurrency 3", "1 / 0"),
        ("compare bot.py:play heuristic --against random --concurrency 1", "raise KeyboardInterrupt"),
        ("tournament bot.py:play heuristic random --concurrency 2", "1 / 0"),
        ("eval bot.py:play random --concurrency 2", "os.kill(os.getpid(), signal.SIGKILL)"),
        ("eval bot.py:play random", "1 / 0"),
    ],
)
def test_the_same_command_carries_on_to_the_figures_of_an_uninterrupted_one(chupate, monkeypatch, command, fault):
    monkeypatch.setattr("chupate.arena.runner.resuming._SAVE_EVERY", 0)
    Path("bot.py").write_text(FRAGILE)
    Path("fault").write_text("0")
    words = [*command.split(), "--games", "60", "--json", "--out"]
    whole, calls = chupate(*words, "whole").out, calls_made()
    Path("fault").write_text(f"{calls * 3 // 4} {fault}")
    if "kill" in fault:
        assert subprocess.run([sys.executable, "-m", "chupate.cli", *words, "cut"]).returncode < 0
    else:
        stopped = chupate(*words, "cut")
        assert stopped.status and "The same command carries on" in stopped.err
    Path("fault").write_text("0")
    calls_made()
    assert chupate(*words, "cut").out == whole
    assert calls_made() < calls / 2
    assert not list(Path("cut").glob("*unfinished"))


def test_unfinished_work_is_not_mixed_with_that_of_another_agent_or_option(chupate, refused):
    Path("bot.py").write_text(FRAGILE)
    Path("fault").write_text("100 1 / 0")
    words = ["eval", "bot.py:play", "random", "--games", "60", "--concurrency", "1", "--out", "cut"]
    assert "ZeroDivisionError" in refused(*words)
    assert "seed was 0, not 1" in (refusal := refused(*words, "--seed", 1))
    assert "The same command carries on" not in refusal
    assert "players was 2, not 3" in refused(*words, "--players", 3)
    assert "on_illegal was" in refused(*words, "--on-illegal", "random")
    assert "concurrency was 'given'" in refused(*words[:5], *words[7:])
    Path("bot.py").write_text(FRAGILE + "# mended")
    assert "bot.py:play has changed" in refused(*words)
    Path("bot.py").write_text(FRAGILE)
    Path("fault").write_text("0")
    log = Path("cut/result-unfinished/games-0.log")
    log.write_bytes(log.read_bytes()[:-3])
    assert chupate(*words[:6], "4", *words[7:]).status == 0


def test_a_folder_is_not_taken_for_that_of_another_question_about_the_same_agents():
    compare("random", "heuristic", "random", Rules(3), games=3, resume="three")
    with pytest.raises(InputError, match="holds unfinished work"):
        evaluate("random", ["heuristic", "random"], games=3, resume="three")


@pytest.mark.parametrize("resume", [True, "", __file__], ids=["flag", "empty", "file"])
def test_resume_takes_a_folder(resume):
    with pytest.raises(InputError, match="must name a folder"):
        evaluate("random", "random", games=2, resume=resume)


def test_quick_agents_games_are_kept_too_and_give_their_records_again():
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        compare("heuristic", "random", games=5000, progress=stop, resume="kept")
    assert compare("heuristic", "random", games=5000, resume="kept") == compare("heuristic", "random", games=5000)
    first_time, again = (evaluate("random", "random", games=6, keep=6, resume="few") for _ in range(2))
    assert [game.history for game, _ in again.kept] == [game.history for game, _ in first_time.kept]


def test_an_exception_is_raised_while_another_call_hangs_and_the_late_answer_is_not_kept(monkeypatch):
    monkeypatch.setattr("chupate.arena.runner.resuming._SAVE_EVERY", 0)
    threads, release, both_there = [], threading.Event(), threading.Barrier(2)

    def bot(observation, action_mask):
        if both_there.wait(30):
            raise ConnectionError
        threads.append(threading.current_thread())
        release.wait(10)
        release.set()
        return action_mask.argmax()

    with pytest.raises(AgentError, match="ConnectionError"):
        evaluate(bot, "random", games=4, concurrency=2, resume="kept")
    assert not release.is_set()
    release.set()
    threads[0].join(30)
    assert not list(Path("kept").glob("*.log"))


HANGING = """
import os, signal, threading
both_there = threading.Barrier(2)

def play(observation, action_mask):
    if both_there.wait():
        os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_one_ctrl_c_leaves_though_calls_hang():
    Path("bot.py").write_text(HANGING)
    words = ["eval", "bot.py:play", "random", "--concurrency", "2"]
    done = subprocess.run([sys.executable, "-m", "chupate.cli", *words], capture_output=True, text=True, timeout=60)
    assert (done.returncode, "Traceback" in done.stderr) == (130, False)


class OnMPS(torch.nn.Parameter):
    """Weights that say that they are on Apple's GPU."""

    @property
    def device(self):
        return torch.device("mps")


@pytest.mark.parametrize(
    ("wrap", "options"),
    [
        (lambda agent: agent, {"threads": 2, "games": 4100}),
        (lambda agent: mixture([agent, "random"]), {"threads": 2, "games": 4100}),
        (lambda agent: with_search(agent, 1), {"threads": 2, "games": 66}),
        (lambda agent: agent, {"concurrency": 4, "games": 40}),
    ],
    ids=["threads", "mixture", "search", "concurrency"],
)
def test_a_network_on_mps_is_used_from_one_thread(monkeypatch, wrap, options):
    network, threads, move = Network(width=8), set(), torch.Tensor.to
    agent = wrap(load_agent(network))
    evaluate(agent, "random", Rules(max_steps=4), games=2)  # it is moved only after it has played

    def to(tensor, device):
        threads.add(threading.get_ident())
        return move(tensor, "cpu")

    next(network.parameters()).__class__ = OnMPS
    monkeypatch.setattr(torch.Tensor, "to", to)
    evaluate(agent, "random", Rules(max_steps=4), **options)
    assert len(threads) == 1


def test_a_bot_is_called_from_no_more_threads_than_the_concurrency():
    threads = set()

    def bot(observation, action_mask):
        threads.add(threading.current_thread())
        return action_mask.argmax()

    evaluate(bot, "random", games=40, concurrency=3)
    assert 1 <= len(threads) <= 3
