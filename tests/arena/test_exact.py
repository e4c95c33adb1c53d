"""Exact exploitability and CFR+. The published figures come from separate programs."""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from paths import ROOT
from table import random_game

from chupate.agents import Agent, AgentError, load_agent, mixture
from chupate.agents.builtin.scripted import RandomAgent
from chupate.arena import evaluate, exploitability, tournament
from chupate.envs import Game, History, InputError, Rules
from chupate.envs.trees.tree import tree_of
from chupate.train import Settings, train

EIGHT = Rules(deck=8)
TEN = pytest.param(Rules(deck=10), marks=pytest.mark.slow)
RANDOM, MANOS_VALUE = {8: 0.330427, 10: 0.471745}, {8: 0.18710, 10: 0.14160}
LISTENER = f"{ROOT / 'examples' / 'history_network.py'}:Listener"


def lowest(observation, action_mask):
    return int(action_mask.argmax())


class Offering:
    def __init__(self, offer, act=lowest):
        self.act, self.action_probabilities = act, offer


@pytest.mark.parametrize("rules", [EIGHT, TEN])
def test_random_has_its_published_exploitability(rules):
    found = exploitability("random", rules)
    assert (round(found.value, 6), found.fixed_choices) == (RANDOM[rules.deck], False)


@pytest.mark.parametrize("rules", [EIGHT, TEN])
def test_cfr_is_all_but_unexploitable(rules):
    assert 0 < exploitability("cfr", rules).value < 0.0001 < exploitability("cfr-5", rules).value


def test_cfr_averages_after_each_update_so_one_iteration_is_not_random():
    assert round(exploitability("cfr-1", EIGHT).value, 4) == 0.0477


@pytest.mark.parametrize("rules", [EIGHT, TEN])
def test_the_manos_value_lies_between_the_best_responses_to_cfr(rules):
    at_most, for_the_other = exploitability("cfr-1000", rules).by_seat
    assert [at_most, -for_the_other] == pytest.approx([MANOS_VALUE[rules.deck]] * 2, abs=1e-5)


@pytest.mark.parametrize("rules", [Rules(deck=8, dos_on_dos=True, rey_can_finish=True), Rules(deck=8, max_steps=6)])
def test_other_rules_are_other_games(rules):
    assert exploitability("cfr", rules).value < 0.0001
    assert abs(exploitability("random", rules).value - RANDOM[8]) > 0.001


def test_a_game_with_no_choice_that_matters_has_no_exploitability():
    assert exploitability("cfr", Rules(deck=8, max_steps=1)).value == 0


def test_cfr_earns_the_games_value_at_the_table():
    result = evaluate("cfr", "cfr", EIGHT, games=40_000, seed=0)
    as_mano, as_other = np.mean([standing.by_position for standing in result.standings], 0)
    assert as_mano - as_other == pytest.approx(MANOS_VALUE[8], abs=0.025)


def test_cfr_plays_alike_whichever_seat_is_the_mano():
    agent = load_agent("cfr")
    for seed in range(20):
        games = [Game(EIGHT, seed, mano=mano) for mano in range(2)]
        while not games[0].over:
            views = [
                (*(row[None] for row in game.observe(game.seat).values()), [game.seen_by(game.seat)]) for game in games
            ]
            one, other = (agent.action_probabilities(*view) for view in views)
            assert np.array_equal(one, other)
            for game in games:
                game.step(game.legal_actions()[-1])


def test_cfr_refuses_what_it_has_not_solved():
    with pytest.raises(InputError, match="only the small decks"):
        evaluate("cfr", "random", games=10)
    game = Game.position(["2o 7o 10c", "7c"], "10o", deck=8)
    with pytest.raises(InputError, match="begin with a deal"):
        load_agent("cfr").act(*game.observe(0).values(), game.seen_by(0))
    with pytest.raises(InputError, match="iterations=0"):
        load_agent("cfr-0")


@pytest.mark.parametrize("name", ["random", "heuristic", "ppo", "sample:ppo", "cfr-3"])
def test_an_agent_plays_by_the_probabilities_that_it_offers(name):
    agent, mixed = load_agent(name, seed=0), 0
    for seed in range(20):
        for game in random_game(EIGHT, seed):
            if len(game.legal_actions()) > 1:
                view = [np.repeat(row[None], 1000, 0) for row in game.observe(game.seat).values()]
                view += [[game.seen_by(game.seat)] * 1000] * (name == "cfr-3")
                (offered,) = agent.action_probabilities(*(rows[:1] for rows in view))
                assert np.bincount(agent.act_batch(*view), minlength=57) / 1000 == pytest.approx(offered, abs=0.07)
                mixed += offered.max() < 0.9
    assert bool(mixed) == (name != "ppo")


def test_an_agent_is_shown_each_state_once_as_a_game_would_show_it():
    shown = {}

    def offer(observations, action_masks, histories):
        for history, observation in zip(histories, observations, strict=True):
            assert history not in shown
            shown[history] = observation
        return action_masks / action_masks.sum(1, keepdims=True)

    assert round(exploitability(Offering(offer, load_agent("random", 0).act), EIGHT).value, 6) == RANDOM[8]
    assert len(shown) == sum(len(states.keys) for states in tree_of(EIGHT).seats) == 20_418
    for seed in range(0, 400, 2):
        for game in random_game(EIGHT, seed):
            if len(game.legal_actions()) > 1:
                assert np.array_equal(shown[game.seen_by(game.seat)], game.observe(game.seat)["observation"])


def test_an_agent_without_probabilities_is_measured_as_its_fixed_choices():
    def with_history(observation, action_mask, history):
        assert isinstance(history, History)
        return lowest(observation, action_mask)

    class Changed(RandomAgent):
        def _choose(self, observations, masks):
            return masks.argmax(1)

    offered = exploitability(Offering(lambda observations, masks: np.eye(57)[masks.argmax(1)]), EIGHT)
    for agent in (lowest, with_history, Changed("changed")):
        found = exploitability(agent, EIGHT)
        assert (found.by_seat, found.fixed_choices, offered.fixed_choices) == (offered.by_seat, True, False)


@pytest.mark.parametrize("share", [1, 0.01])
def test_an_agent_that_uses_chance_and_offers_no_probabilities_is_refused(share):
    random = np.random.default_rng(0)

    def exploring(observation, action_mask):
        return random.choice(np.flatnonzero(action_mask)) if random.random() < share else action_mask.argmax()

    for agent in (exploring, mixture(["random", exploring]), "montecarlo-2"):
        with pytest.raises(InputError, match=r"in two ways.*Give it action_probabilities"):
            exploitability(agent, EIGHT)
    with pytest.raises(InputError, match="exploring answers one state in two ways"):
        tournament([exploring, "random"], EIGHT, exact=True)


BOTS = """
import numpy as np

lowest = lambda observation, mask: mask.argmax()
random = np.random.default_rng(0)
at_random = lambda observation, mask: random.choice(np.flatnonzero(mask))

class Remembering:
    def reset(self): ...
    def act(self, observation, mask): return mask.argmax()
"""


@pytest.mark.parametrize(
    ("words", "method"),
    [
        ("ppo", "search"),
        ("bots.py:lowest --players 4", "search"),
        ("ppo --deck 8 --threads 1", "exact"),
        ("bots.py:lowest --deck 8", "exact"),
        ("bots.py:at_random --deck 8", "search"),
        ("ppo --deck 8 --games 10", "search"),
        ("ppo --deck 8 --deals 10", "search"),
        ("ppo --minutes 1", "train"),
        ("bots.py:Remembering --deck 8", "train"),
        ("montecarlo", "train"),
    ],
)
def test_exploit_takes_the_best_method_that_applies(chupate, monkeypatch, words, method):
    def stop(message):
        def refuse(*arguments, **keywords):
            raise InputError(message)

        return refuse

    monkeypatch.setattr("chupate.cli.exploit.by_search", stop("It chose search."))
    monkeypatch.setattr("chupate.cli.exploit.request_for", stop("It chose train."))
    Path("bots.py").write_text(BOTS)
    outcome = chupate("exploit", *words.split())
    assert "The exploitability of" in outcome.out if method == "exact" else f"It chose {method}." in outcome.err


@pytest.mark.parametrize(
    ("offer", "message"),
    [
        (lambda observations, masks: masks, "add up to 1"),
        (lambda observations, masks: masks * np.nan, "add up to 1"),
        (lambda observations, masks: masks / masks.sum(1, keepdims=True) + (masks == 0), "illegal actions"),
        (lambda observations, masks: masks[0], "the shape"),
        (lambda observations, masks: "often", "array of numbers"),
        (lambda observations, masks: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_wrong_probabilities_are_refused(offer, message):
    with pytest.raises(AgentError, match=message):
        exploitability(Offering(offer), EIGHT)


def test_an_agent_that_plays_otherwise_than_it_offers_is_refused():
    cfr, sampling = load_agent("cfr"), load_agent("sample:ppo", 0)
    for agent in (Offering(cfr.action_probabilities), Offering(sampling.action_probabilities, load_agent("ppo").act)):
        with pytest.raises(AgentError, match="does not play by its action_probabilities"):
            exploitability(agent, EIGHT)
    honest = Offering(sampling.action_probabilities, sampling.act)
    assert exploitability(honest, EIGHT).by_seat == pytest.approx(exploitability(sampling, EIGHT).by_seat)


def test_what_cannot_be_measured_is_refused(refused):
    class Remembering(Agent):
        def reset(self): ...
        def _choose(self, observations, masks): ...

    with pytest.raises(InputError, match="has reset"):
        exploitability(Remembering("mine"), EIGHT)
    assert "too large" in refused("exploit", "random", "--method", "exact", "--out", "unmade")
    assert "--games is for" in refused("exploit", "random", "--method", "exact", "--deck", 8, "--games", 5)
    assert not Path("unmade").exists()


def test_the_command_reports_both_seats_and_how_it_knows(chupate, refused):
    words = "exploit", "random", "--deck", 8, "--method", "exact", "--out", "found"
    report = json.loads(chupate(*words, "--json").out)
    assert round(report["exploitability"], 6) == round(sum(report["by_seat"]) / 2, 6) == RANDOM[8]
    assert report == json.loads(Path("found/result.json").read_text())
    assert "result.json" in refused(*words)
    assert "own probabilities" in chupate(*words[:-2]).out
    Path("bots.py").write_text(BOTS)
    assert "no probabilities" in chupate("exploit", "bots.py:lowest", *words[2:-2]).out
    assert "in two ways" in refused("exploit", "bots.py:at_random", *words[2:-2])


@pytest.mark.parametrize(("deck", "network"), [(8, LISTENER), pytest.param(10, None, marks=pytest.mark.slow)])
def test_training_logs_the_exploitability_of_its_agent(deck, network):
    agent = train(Settings(deck=deck, steps=20_000, eval_games=20, tables=128, out="run"), network=network)
    first, *_, last = csv.DictReader(Path("run/metrics.csv").read_text().splitlines())
    sampling = load_agent("run", greedy=False, network=network)
    assert float(last["eval/exploitability"]) == pytest.approx(exploitability(agent, Rules(deck=deck)).value)
    assert float(last["eval/exploitability_sampling"]) == pytest.approx(
        exploitability(sampling, Rules(deck=deck)).value
    )
    assert float(last["eval/exploitability_sampling"]) < float(first["eval/exploitability_sampling"])


def test_a_sweep_reports_it_for_the_small_decks_alone(chupate):
    settings = "[settings]\nsteps = 2000\ntables = 32\neval_games = 20"
    Path("s.toml").write_text(f"seeds = [1]\ngames = 100\n{settings}\n[grid]\ndeck = [40, 8]")
    outcome = chupate("sweep", "s.toml", "--workers", 1)
    whole, small = csv.DictReader(Path("sweeps/s/summary.csv").read_text().splitlines())
    value = exploitability("sweeps/s/deck=8/seed-1", EIGHT).value
    assert (whole["exploitability"], float(small["exploitability"])) == ("", pytest.approx(value))
    assert f"{value:.4f}" in outcome.out


SOME_DEALS = """
from chupate.agents.builtin.tabular import solve
from chupate.envs import Rules
from chupate.envs.trees import tree

every_order = tree._orders
tree._orders, tree._DEALS_PER_CALL = lambda rules: every_order(rules)[::840], 12
tree.cached_arrays = lambda *arguments: arguments[-1]()
found = tree.tree_of(Rules(deck=8))
print([states.keys.tolist() for states in found.seats], [policy.round(9).tolist() for policy in solve(found, 2)])
print([part.tobytes().hex() for part in found.views(Rules(deck=8), 1, found.seats[1].depths.argsort()[-1:], 128)])
"""


@pytest.mark.slow
def test_the_same_tree_is_walked_and_solved_with_compiling_turned_off(python):
    plain = python("-W", "error::RuntimeWarning", "-c", SOME_DEALS, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert plain == python("-c", SOME_DEALS)
