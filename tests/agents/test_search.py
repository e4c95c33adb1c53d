"""The search, the probe that is built on it, and the evaluation of slow agents."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from table import card, play, random_game

from chupate.agents import load_agent
from chupate.agents.loading import read_agent
from chupate.agents.networks.checkpoint import pack_tensors, unpack_tensors
from chupate.arena import evaluate
from chupate.envs import Game, InputError, Rules, Tables
from chupate.envs.records import retrace
from chupate.train.exploit import searching_response

HIGHEST = "def bot(observation, action_mask):\n    return int(action_mask.nonzero()[0][-1])\n"


def choices(rules, seed):
    return [game.copy() for game in random_game(rules, seed) if len(game.legal_actions()) > 1]


def act(agent, game):
    return agent.act(*game.observe(game.seat).values(), game.seen_by(game.seat))


@pytest.mark.parametrize("rules", [Rules(), Rules(4, speech=True)], ids=["two", "four"])
def test_games_that_a_seat_cannot_tell_apart_get_the_same_move(rules):
    agent = load_agent("search-32", seed=0)
    for game in choices(rules, 5)[:6]:
        twin, others = game.resample(game.seat, seed=1), (game.seat + 1) % rules.players
        assert twin.hand(others) != game.hand(others)
        assert act(agent, twin) == act(agent, game)
        assert agent.action_values(twin.seen_by(game.seat)) == agent.action_values(game.seen_by(game.seat))


def test_no_row_of_a_batch_informs_another():
    tables, agent = Tables(count=30, seed=0), load_agent("search-16", seed=0)
    batch = tables.step(tables.reset().action_masks.argmax(1))
    rows = batch.observations, batch.action_masks, tables.histories()
    assert agent.act_batch(*rows).tolist() == [agent.act(*row) for row in zip(*rows, strict=True)]


@pytest.mark.parametrize(
    "rules",
    [Rules(deck=8), Rules(deck=10), Rules(3, 48, True, True, True), Rules(7), Rules(8, 48, True), Rules(max_steps=9)],
    ids=str,
)
def test_it_answers_at_any_table_however_the_others_play(rules):
    agent, games = load_agent("search-8", seed=0), [game for seed in range(3) for game in choices(rules, seed)[-5:]]
    assert rules.players < 7 or any(event.kind == "reshuffle" for event in games[-1].seen_by(0).events)
    for game in games:
        if rules.speech and game.question == "turn":
            game.penalise_slip((game.seat + 1) % rules.players)
        values = agent.action_values(game.seen_by(game.seat))
        assert sorted(values) == game.legal_actions()
        assert list(values.values()) == sorted(values.values(), reverse=True)
        assert 0 <= min(values.values()) <= max(values.values()) <= 1
        assert act(agent, game) in values


@pytest.mark.parametrize("speech", [False, True])
def test_a_sure_win_is_worth_exactly_all(speech):
    game = Game.position(hands=["12o 12c 12e 11e 11b 11c 11o 4b", "3c 5e"], top="6o", speech=speech)
    agent = load_agent("search-16", seed=0)
    assert agent.action_values(game.seen_by(0))[card("12o")] == 1
    while not game.over:
        assert game.seat == 0
        game.step(act(agent, game))
    assert game.winner == 0


def test_a_win_that_the_discards_prove_is_worth_exactly_all():
    game = Game.position(hands=["2o 5o", "3c 5e"], top="6o", discards="2c 2e 2b")
    values = load_agent("search-64", seed=0).action_values(game.seen_by(0))
    assert values[card("2o")] == 1 > values[card("5o")]


def plain_values(history, count):
    """Keep the imagined games in which the other seat always took its highest action, and play each action out."""
    ppo, values = load_agent("ppo"), {}
    games = [
        game
        for game in history.imagine_many(count, seed=0)
        if all(
            move.seat == history.seat or move.action == then.legal_actions()[-1]
            for move, then in zip(game.history, retrace(game), strict=False)
        )
    ]
    for action in games[0].legal_actions():
        after = [game.copy() for game in games]
        for game in after:
            game.step(action)
        tables = Tables.from_games(after)
        batch = tables.reset()
        wins = np.sum(batch.winners == history.seat)
        while (batch.seats >= 0).any():
            actions, mine = 56 - batch.action_masks[:, ::-1].argmax(1), batch.seats == history.seat
            actions[mine] = ppo.act_batch(batch.observations[mine], batch.action_masks[mine])
            batch = tables.step(actions)
            wins += np.sum(batch.winners == history.seat)
        values[action] = wins / len(games)
    return values, len(games) / count


def test_the_values_are_those_of_a_plain_rejection_sampler():
    Path("bot.py").write_text(HIGHEST)
    probe, compared = searching_response(read_agent("bot.py:bot"), 2000).load(0), 0
    for seed in range(100):
        game = Game(Rules(deck=10), seed=seed)
        while not game.over and not (game.seat == 1 and len(game.legal_actions()) > 1):
            game.step(game.legal_actions()[-1])
        if game.over:
            continue
        expected, kept = plain_values(game.seen_by(1), 1500)
        if kept < 0.7:  # the choices told something
            assert probe.action_values(game.seen_by(1)) == pytest.approx(expected, abs=0.07)
            if (compared := compared + 1) == 4:
                break
    assert compared == 4


def test_it_reads_a_suit_that_was_named():
    """The other seat's last card is almost surely of copas, though the rules allow any."""
    game = play(Game.position(hands=["10o 4c", "5c 10e 3c 3e 1b"], top="6o"), "10o copas")
    values = load_agent("search", seed=0).action_values(game.seen_by(1))
    assert max(values[card("3c")], values[card("5c")]) < 0.14


def test_a_target_that_reads_histories_is_given_those_of_the_guessed_games(chupate):
    Path("bot.py").write_text(
        "def bot(observation, action_mask, history):\n"
        "    assert (history.observe()['observation'] == observation).all()\n"
        "    return int(action_mask.argmax())\n"
    )
    outcome = chupate("exploit", "bot.py:bot", "--method", "search", "--games", 3, "--deals", 2, "--players", 3)
    assert (outcome.status, "a search that knows its policy" in outcome.out) == (0, True), outcome.err


def test_the_probe_needs_no_training_and_saves_its_result(chupate):
    words = "exploit random --method search --games 100 --deals 16 --out probe --json"
    report = json.loads(chupate(*words.split()).out)
    assert 0.6 < report["ci95"][0] < report["win_rate"]
    assert json.loads(Path("probe/result.json").read_text()) == report
    from_moves = report["from_moves"]  # ppo alone wins 77.4% against random
    assert from_moves["margin_of_ppo"] == pytest.approx(0.274, abs=0.02)
    assert 0.2 < from_moves["ci95"][0] < from_moves["margin"] < from_moves["ci95"][1] < 0.34
    assert from_moves["margin"] == pytest.approx(from_moves["margin_of_ppo"] + from_moves["gain_over_ppo"])
    assert from_moves["judge"] == "search-16 told random"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("exploit ppo --method search --minutes 1", "--minutes is for --method train"),
        ("exploit ppo --deals 10 --minutes 1", "--deals is for --method search"),
        ("exploit bot.py:Bot --method search", "keeps a memory"),
        ("exploit bot.py:wrong --method search --games 2", "bot.py:wrong broke the rules"),
        ("eval search-0 ppo", "deals=0"),
        ("eval sample:search ppo", "no policy to sample"),
        ("eval search@heuristic ppo", "after the @"),
        ("eval search@search ppo", "after the @"),
        ("eval search@runs/none ppo", "no file or folder"),
    ],
)
def test_a_mistake_is_named(refused, words, message):
    Path("bot.py").write_text(
        "class Bot:\n    def reset(self): ...\n    def act(self, observation, mask): ...\n"
        "wrong = lambda observation, mask: 56\n"
    )
    assert message in refused(*words.split())


def test_it_says_what_it_needs():
    agent, game = load_agent("search-4"), Game(seed=0)
    with pytest.raises(InputError, match="reads the history"):
        agent.act(*game.observe(0).values())
    with pytest.raises(InputError, match="seat 0 is to act"):
        agent.action_values(game.seen_by(1))
    with pytest.raises(InputError, match="seat 0 is to act"):
        agent.act(game.observe(0)["observation"], np.ones(57), game.seen_by(1))
    with pytest.raises(InputError, match="needs a History"):
        agent.action_values(game)


def test_near_the_cut_off_the_chances_are_those_of_winning_in_time():
    history = Game(Rules(players=4, max_steps=12), 0).seen_by(0)
    assert max(load_agent("search", seed=0).action_values(history).values()) < 0.08  # 1.4% of such games are won


@pytest.mark.parametrize(
    ("trained", "to_the_end"),
    [
        ({}, False),
        ({"players": [3]}, True),
        ({"deck": [8]}, True),
        ({"rey_can_finish": [True]}, True),
        ({"max_steps": 20}, True),
        ({"gamma": 0.9}, True),
        ({"vf_coef": 0.0}, True),
        (None, True),
    ],
    ids=str,
)
def test_a_value_that_was_learned_for_something_else_is_not_used(trained, to_the_end):
    weights, about = unpack_tensors(read_agent("ppo").file, "checkpoint")
    about |= {part: None if trained is None else about[part] | trained for part in ("settings", "rules")}
    Path("other.safetensors").write_bytes(pack_tensors(weights, "checkpoint", about))
    game = choices(Rules(), 5)[0]
    values = load_agent("search-16@other.safetensors", seed=0).action_values(game.seen_by(game.seat))
    assert all(chance * 16 == round(chance * 16) for chance in values.values()) == to_the_end  # whole games won


def test_a_network_of_ones_own_goes_under_it(chupate):
    Path("nets.py").write_text(
        "from chupate.agents import Network\n\n"
        "class Reader(Network):\n"
        "    def forward(self, observations, action_masks, histories):\n"
        "        assert histories.shape == (len(observations), 128, 4) and histories[:, -1, 0].all()\n"
        "        return super().forward(observations, action_masks)\n"
    )
    network = ["--network", "nets.py:Reader"]
    assert (
        chupate("train", "--steps", 1, "--eval-games", 2, "--tables", 8, "--width", 8, "--out", "run", *network).status
        == 0
    )
    outcome = chupate("eval", "search-4@run", "search-4@ppo-sober", "--games", 4, "--json", *network)
    assert outcome.status == 0, outcome.err
    assert {"search-4@run", "search-4@ppo-sober"} <= json.loads(outcome.out)["sha256"].keys()


def test_a_search_gives_the_same_figures_wherever_it_plays():
    def played(**options):
        return evaluate("search-4", "heuristic", games=70, seed=3, keep=70, **options)

    alone, plain = played(threads=1), evaluate("ppo", "heuristic", games=70, seed=3, keep=70)
    assert [game.seed for game, _ in alone.kept] == [game.seed for game, _ in plain.kept]
    won = [names[game.winner] == "search-4" for game, names in alone.kept]
    assert np.mean(won) == pytest.approx(alone.win_rate)
    assert played(threads=3).standings == alone.standings


@pytest.mark.slow  # Ray takes seconds to start, and the sweep's test has it in every run
@pytest.mark.parametrize("command", ["eval search-2 heuristic --games 40", "tournament mine random --games 200"])
def test_ray_gives_the_same_figures(chupate, python, short_run, command):
    shutil.copytree(short_run, "mine")
    words, loopback = [*command.split(), "--json"], os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    there = python("-m", "chupate.cli", *words, "--ray", "local", env=loopback)
    assert json.loads(there) == json.loads(chupate(*words).out)


def test_a_bot_that_says_it_is_slow_plays_in_other_processes(chupate):
    Path("bot.py").write_text(
        "import os, pathlib\n\n"
        "def bot(observation, action_mask):\n"
        "    pathlib.Path(f'{os.getpid()}.pid').touch()\n"
        "    return int(action_mask.argmax())\n\n"
        "bot.slow = True\n"
    )
    words = ["eval", "bot.py:bot", "heuristic", "--games", 80, "--json", "--threads"]
    shared = chupate(*words, 2).out
    assert len({path.stem for path in Path().glob("*.pid")} - {str(os.getpid())}) == 2
    assert json.loads(shared) == json.loads(chupate(*words, 1).out)


def test_workers_need_names():
    with pytest.raises(InputError, match="by its name"):
        evaluate(load_agent("random"), "random", processes=True)


def test_montecarlo_shares_a_chunk_between_threads_and_keeps_its_figures():
    one, many = (evaluate("montecarlo-5", "heuristic", games=200, threads=threads) for threads in (1, 3))
    assert one.standings == many.standings


def test_progress_is_told_before_a_chunk_ends(monkeypatch):
    monkeypatch.setattr("chupate.arena.runner.duplicate.TICK", -1)
    told = []
    evaluate("random", "random", games=100, threads=1, progress=lambda *both: told.append(both))
    assert told == sorted(told)
    assert (told[-1], any(0 < done < 100 for done, _ in told)) == ((100, 100), True)


SEARCH = """
from chupate.agents import load_agent
from chupate.envs import Game, Rules

game = Game(Rules(3, speech=True), seed=0)
while len(game.history) < 8 or len(game.legal_actions()) == 1:
    game.step(game.legal_actions()[0])
print(*load_agent("search-4", seed=0).action_values(game.seen_by(game.seat)).values())
"""


def test_it_runs_with_compiling_turned_off(python, capsys):
    plain = python("-W", "error::RuntimeWarning", "-c", SEARCH, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    exec(SEARCH, {})
    compiled = [float(word) for word in capsys.readouterr().out.split()]
    assert [float(word) for word in plain.split()] == pytest.approx(compiled, abs=1e-4)


@pytest.mark.parametrize("answer", ["action_masks[:, :3]", "action_masks * float('nan')"])
def test_the_probe_reads_a_bots_probabilities_and_checks_them(refused, answer):
    Path("bot.py").write_text(
        "class Bot:\n    def act(self, observation, action_mask): return action_mask.argmax()\n"
        f"    def action_probabilities(self, observations, action_masks): return {answer}\n"
    )
    words = "exploit bot.py:Bot --method search --deck 8 --games 4 --threads 1"
    assert "action_probabilities of the agent bot.py:Bot must" in refused(*words.split())


def test_slow_work_shows_that_it_is_going_before_it_has_anything_to_report(chupate, monkeypatch):
    monkeypatch.setattr("chupate.cli.stderr.FIRST_PLAIN_SECONDS", 0)
    Path("bot.py").write_text("import time\ntime.sleep(0.2)\nplay = lambda _, mask: mask.argmax()")
    assert chupate("eval", "bot.py:play", "random", "--games", 2).err.count("Started.") == 1
