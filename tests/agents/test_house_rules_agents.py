"""Every agent under the house rules."""

import numpy as np
import pytest
from table import EACH_HOUSE_RULE, card, deck, finished_game

from chupate.agents import load_agent, mixture
from chupate.arena import compare, evaluate, exploitability, rate, review
from chupate.envs import Game, InputError, Rules, Tables
from chupate.train import Settings, train

FREE = Rules(may_draw=True)
BRIEF = Rules(may_draw=True, max_steps=20)


def test_the_heuristic_never_draws_by_choice_and_random_does():
    habits = [standing.style["draws_by_choice"] for standing in evaluate("heuristic", "random", FREE, 200).standings]
    assert habits[0]["times"] == 0 < habits[0]["chances"]
    assert habits[1]["times"] > 0


@pytest.mark.parametrize("name", ["montecarlo-200", "search-64"])
def test_the_searches_play_by_the_tables_rules(name):
    """The Dos stops the other seat's last card, unless that is a Dos which may be stacked."""
    rest = [number for number in deck(Rules()) if number not in map(card, ["2o", "3o", "6o", "2c"])]

    def choice(**rule):
        game = Game.position(["2o 3o", "2c"], "6o", discards=rest, **rule)
        agent, history = load_agent(name, seed=0), game.seen_by(0)
        if hasattr(agent, "action_values"):
            return next(iter(agent.action_values(history)))
        return agent.act(*game.observe(0).values(), history)

    assert (choice(), choice(stacking=False)) == (card("3o"), card("2o"))


def test_montecarlo_needs_no_history_under_the_standard_rules():
    game = Game(seed=3)
    seen = game.observe(0).values()
    assert load_agent("montecarlo", 0).act(*seen) == load_agent("montecarlo", 0).act(*seen, game.seen_by(0))


def test_memory_1_is_refused_wherever_seats_may_draw_by_choice():
    tables = Tables(FREE, 8, seed=0)
    for attempt in (
        lambda: evaluate("ppo-memory", "random", FREE, games=2),
        lambda: evaluate("search-4@ppo-memory", "random", FREE, games=2),
        lambda: train(Settings(architecture="memory-1", may_draw=[False, True], steps=100, out="run")),
        lambda: load_agent("ppo-memory").act_batch(*tables.reset()[:2], tables.history_arrays()),
    ):
        with pytest.raises(InputError, match="wrong under may_draw"):
            attempt()


def test_under_house_rules_the_search_stands_on_ppo_house_unless_its_name_fixes_the_network():
    for rules, network in ((Rules(), "ppo-v1"), (FREE, "ppo-house-v1")):
        history = Game(rules, seed=3).seen_by(0)
        values = [load_agent(name, 0).action_values(history) for name in ("search-16", f"search-16@{network}")]
        assert values[0] == values[1]
    assert load_agent("search-v1-16", 0).action_values(history) != values[0]
    assert evaluate("search-4", "random", BRIEF, games=2).standings[0].name == "search-4@ppo-house-v1"
    assert review(finished_game(FREE, 1), 0, agent="search-8").decisions


def test_a_rating_under_house_rules_is_beside_ppo_house_and_says_so(chupate):
    assert "beside ppo-house-v1" in chupate("rate", "heuristic", "--draw", "one", "--games", 2, "--out", "rated").out
    assert rate("rated/games", name="heuristic", judge="search-8").baseline == "ppo-house-v1"


def test_a_network_that_never_met_a_rule_is_warned_of():
    with pytest.warns(UserWarning, match="trained with stacking=True, and plays here with stacking=False"):
        evaluate("ppo", "random", Rules(stacking=False), games=2)


@pytest.mark.filterwarnings("ignore:ppo was trained")
def test_a_search_in_a_mixture_is_recorded_with_the_house_network():
    mixed, alone = (evaluate(agent, "random", BRIEF, 2).sha256 for agent in (mixture(["search-2"]), "ppo-house"))
    assert alone["ppo-house"] in mixed.values()


def test_ppo_house_gains_on_ppo_by_drawing_better():
    assert compare("ppo-house", "ppo", "heuristic", FREE, games=2000).ci95[0] > 0


@pytest.mark.parametrize(
    "rule",
    [pytest.param(rule, marks=[pytest.mark.slow] * ("may_draw" in rule)) for rule in EACH_HOUSE_RULE[1:]],
    ids=str,
)
def test_a_small_deck_is_solved_under_each_rule(rule):
    rules = Rules(deck=8, **rule)
    assert exploitability("cfr-100", rules).value < 0.001
    found = exploitability("random", rules)
    low, high = evaluate(found.best_response, "random", rules, 4000).reward_ci95
    assert low - 0.02 < found.value < high + 0.02


def test_a_tree_that_outgrows_the_solver_is_refused_with_the_limit(monkeypatch):
    monkeypatch.setattr("chupate.envs.trees.tree._MAX_STATES", 64)
    with pytest.raises(InputError, match="holds 64 information states"):
        exploitability("random", Rules(deck=8, may_draw=True, max_steps=77))


def test_a_mix_gives_a_large_table_the_larger_deck_and_then_smaller_hands():
    settings = Settings(players=[2, 6, 7], deck=[40, 48], cards_dealt=[5, 7])
    tables = {(rules.players, rules.cards_dealt, rules.deck) for rules in settings.mix(300, np.random.default_rng(0))}
    assert {table for table in tables if table[1] == 7} == {(2, 7, 40), (2, 7, 48), (6, 7, 48)}
    with pytest.raises(InputError, match="needs 43 cards"):
        Settings(players=6, cards_dealt=[5, 7])
