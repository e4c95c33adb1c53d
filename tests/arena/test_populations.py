"""Mixtures, best responses, payoff matrices and fixed line-ups."""

import collections
import io
import itertools
import json
import re
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from paths import EXAMPLES
from table import cards

from chupate.agents import AgentError, load_agent, mixture
from chupate.arena import compare, evaluate, exploitability, tournament
from chupate.envs import Game, InputError, Rules
from chupate.train import Settings

EIGHT = Rules(deck=8)


def lowest(observation, action_mask):
    return action_mask.argmax()


def highest(observation, action_mask):
    return np.flatnonzero(action_mask)[-1]


def ends_taken(game, seat):
    """For each real choice of a seat, whether it took the lowest legal action."""
    masks = game.seen_by(seat).decisions()[1]
    taken = [move.action for move in game.history if move.seat == seat]
    return {action == mask.argmax() for action, mask in zip(taken, masks, strict=False) if mask.sum() > 1}


class Lowest:
    def reset(self):
        self.moves = 0

    def act(self, observation, action_mask, history):
        self.moves += 1
        assert self.moves == len(history.decisions()[0])
        return action_mask.argmax()


def test_each_seat_draws_one_member_for_a_whole_game_by_itself():
    result = evaluate("random", mixture([Lowest, mixture([highest])], [3, 1]), Rules(3), 300, keep=300)
    drawn = [[ends_taken(game, seat) for seat in range(3) if names[seat] != "random"] for game, names in result.kept]
    assert max(len(each) for pair in drawn for each in pair) == 1
    lows = np.array([[True in each for each in pair] for pair in drawn if all(pair)])
    assert (lows.mean(), lows.all(1).mean()) == pytest.approx((3 / 4, 9 / 16), abs=0.08)


def test_members_get_batches_and_are_blamed_with_their_game():
    rows = []

    class Batched:
        act = staticmethod(lowest)

        def act_batch(self, observations, masks):
            rows.append(len(masks))
            return masks.argmax(1)

    evaluate(mixture([Batched(), "ppo"]), "random", games=400)
    assert max(rows) > 50
    with pytest.raises(AgentError, match="broke the rules") as caught:
        evaluate(mixture(["random", lambda _, mask: 56 if mask[48] else mask.argmax()]), "random", games=200)
    assert json.loads(caught.value.record)["events"][-1][1].startswith("Sota")


def test_a_mixture_plays_wherever_an_agent_does(chupate, monkeypatch):
    Path("mix.py").write_text("from chupate.agents import mixture\nboth = mixture(['ppo', lambda _, m: m.argmax()])")
    found = json.loads(chupate("eval", "mix.py:both", "random", "--games", 200, "--json").out)
    assert found["win_rate"] == evaluate(mixture(["ppo", lowest]), "random", games=200).win_rate
    monkeypatch.setattr("sys.stdin", io.StringIO("\n1\n2\n" * 5))
    for command in (
        "train --opponents M --steps 200 --tables 8 --width 8 --eval-games 2",
        "exploit M --method search --deals 2 --games 2",
        "play --opponents M --seed 1",
    ):
        outcome = chupate(*command.replace("M", "mix.py:both").split())
        assert outcome.status == 0, outcome.err

    def first_steps(table):
        return [table.step(table.reset(seed=seed)[1]["action_mask"].argmax(-1))[0].tobytes() for seed in range(10)]

    for make in (gymnasium.make, gymnasium.make_vec):
        table = make("chupate/ChupateDos-v0", players=4, opponents=mixture([Lowest, "random"]))
        assert first_steps(table) == first_steps(table)


def test_called_directly_it_is_one_seat_that_reset_draws_for():
    agent, game = mixture([lowest, highest], seed=0), Game.position(["1o 3o", "4c"], "6o")
    with pytest.raises(InputError, match="reset"):
        agent.act(*game.observe(0).values())
    games = [agent.reset() or {agent.act(*game.observe(0).values()) for _ in range(5)} for _ in range(20)]
    assert {tuple(each) for each in games} == {(0,), (2,)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "list of 1"),
        ((["random"], [1, 2]), "one number"),
        ((["random"], [-1]), "cannot be negative"),
        ((["random"], [0]), "all be 0"),
    ],
)
def test_a_wrong_mixture_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        mixture(*arguments)


def best_value(worlds, seat):
    """The most that a seat earns over some (chance, game, other policy), knowing only its history."""
    total, alike = 0, collections.defaultdict(list)
    for chance, game, policy in worlds:
        while not game.over and (game.seat != seat or len(game.legal_actions()) == 1):
            game.step(policy(*game.observe(game.seat).values()))
        if game.over:
            total += chance * {None: 0, seat: 1}.get(game.winner, -1)
        else:
            alike[game.seen_by(seat)].append((chance, game, policy))

    def after(game, action):
        return (later := game.copy()).step(action) or later

    for some in alike.values():
        values = (
            [(chance, after(game, action), policy) for chance, game, policy in some]
            for action in some[0][1].legal_actions()
        )
        total += max(best_value(each, seat) for each in values)
    return total


def test_a_mixtures_exploitability_is_the_brute_force_one_and_not_that_of_its_average():
    orders = [
        each
        for each in itertools.permutations(cards("2o 7o 10o 12o 2c 7c 10c 12c"))
        if each[0] < each[2] and each[1] < each[3]
    ]
    members, rules = {lowest: 0.7, highest: 0.3}, Rules(deck=8, max_steps=5)
    expected = [
        best_value(
            [
                (weight / len(orders), Game(rules, 0, order), policy)
                for order in orders
                for policy, weight in members.items()
            ],
            seat,
        )
        for seat in range(2)
    ]
    assert exploitability(mixture([*members], [*members.values()]), rules).by_seat == pytest.approx(expected)

    class Averaged:
        random = np.random.default_rng(0)

        def action_probabilities(self, observations, masks):
            return sum(
                weight * np.eye(57)[[policy(None, mask) for mask in masks]] for policy, weight in members.items()
            )

        def act(self, observation, mask):
            return (lowest if self.random.random() < 0.7 else highest)(observation, mask)

    assert abs(exploitability(Averaged(), rules).value - np.mean(expected)) > 0.001


def test_a_mixtures_probabilities_follow_what_its_seat_has_played():
    agent, game = mixture([lowest, "random"]), Game.position(["1o 3o 4o", "5o 6c 7c"], "6o")

    def chances():
        return agent.action_probabilities(*(row[None] for row in game.observe(0).values()), [game.seen_by(0)])[0]

    assert chances()[[0, 2, 3]] == pytest.approx([2 / 3, 1 / 6, 1 / 6])
    game.step(0), game.step(4)
    assert chances()[[2, 3]] == pytest.approx([0.75 + 0.25 / 2, 0.25 / 2])


def test_a_best_response_earns_what_was_computed():
    target = mixture(["heuristic", "random"], [0.7, 0.3])
    found = exploitability(target, EIGHT)
    assert tournament([found.best_response, target], EIGHT, exact=True).payoffs[0, 1] == pytest.approx(found.value)
    low, high = evaluate(found.best_response, target, EIGHT, games=60_000).reward_ci95
    assert low < found.value < high < low + 0.02
    with pytest.raises(InputError, match="plays only the games"):
        evaluate(found.best_response, "random", Rules(deck=8, rey_can_finish=True), games=10)


def test_played_payoffs_hold_the_exact_ones_and_count_cut_off_games_as_draws():
    agents = ["random", load_agent("heuristic"), "cfr"]
    played, exact = tournament(agents, EIGHT, 20_000), tournament(agents, EIGHT, exact=True)
    assert played.payoffs == pytest.approx(-played.payoffs.T)
    assert ((played.payoffs_ci95[..., 0] <= exact.payoffs) & (exact.payoffs <= played.payoffs_ci95[..., 1])).all()
    assert played.payoffs[0, 2] == pytest.approx(evaluate("random", "cfr", EIGHT, 20_000).reward)
    itself = evaluate("cfr", "cfr", EIGHT, 20_000)
    assert 2 * itself.ci95[1] - 1 < -0.05 < itself.reward_ci95[0] < 0 < itself.reward_ci95[1]
    assert "+0.0000" in exact._repr_html_()
    with pytest.raises(InputError, match="plays no games"):
        tournament(agents, EIGHT, 100, exact=True)


def test_exact_payoffs_say_which_agents_gave_no_probabilities():
    def lowest(observation, action_mask):
        return int(action_mask.argmax())

    found = tournament([lowest, "random", mixture(["random", lowest])], EIGHT, exact=True)
    assert found.fixed_choices == [True, False, True]
    assert "no probabilities" in found._repr_html_()
    assert "no probabilities" not in tournament(["random"], EIGHT, exact=True)._repr_html_()


def test_rewards_add_up_to_zero_at_a_mixed_table():
    standings = evaluate("ppo", ["random", "heuristic"], games=300).standings
    assert sum(each.reward for each in standings) == pytest.approx(0)
    assert standings[0].reward == pytest.approx(1.5 * standings[0].win_rate - 0.5)


def test_a_fixed_order_keeps_the_neighbours_and_the_deals(chupate):
    agents = "heuristic", "random", "montecarlo-1", "ppo"
    fixed, drawn = (evaluate(agents[0], agents[1:], games=40, keep=40, fixed_order=each) for each in (True, False))
    assert {tuple(names) for _, names in fixed.kept} == {agents[turn:] + agents[:turn] for turn in range(4)}
    assert len({tuple(names) for _, names in drawn.kept}) > 4
    assert [game.seed for game, _ in fixed.kept] == [game.seed for game, _ in drawn.kept]
    report = json.loads(chupate("eval", *agents, "--games", 40, "--fixed-order", "--json").out)
    assert (report["fixed_order"], report["reward"]) == (True, fixed.reward)
    assert compare(agents[0], "random", agents[1:], games=40, fixed_order=True).a.standings == fixed.standings


@pytest.mark.slow
@pytest.mark.parametrize(("responses", "at_most"), [(10, 0.005), (40, 0.0001)])
def test_psro_with_exact_responses_approaches_an_equilibrium(responses, at_most):
    found = runpy.run_path(EXAMPLES / "psro.py")["psro"](deck=8)
    assert 0 < next(itertools.islice(found, responses, None)) < at_most


def test_psro_trains_each_response_against_the_population():
    example = runpy.run_path(EXAMPLES / "psro.py")
    found = example["psro"](8, "psro", settings=example["RESPONSE"].changed({"steps": 12_000}))
    of_random, _, after_two = itertools.islice(found, 3)
    assert after_two < of_random / 2
    assert "psro/1" in Settings.from_toml("psro/2/settings.toml").opponents


def test_the_partners_example_trains_two_pairs(capsys):
    code = (EXAMPLES / "partners.py").read_text().replace("3_000_000, 200_000", "2000, 2000")
    exec(code.replace("steps=STEPS", "steps=STEPS, tables=64, eval_games=4"), {})
    assert [40 < float(won) < 60 for won in re.findall(r"wins (.*?)%", capsys.readouterr().out)] == [True, True]


def test_a_solvers_weights_are_taken_with_their_rounding_errors():
    assert mixture(["heuristic", "random"], np.array([1, -1e-17])).weights == (1,)
    assert mixture(["heuristic", "random"], torch.tensor([3.0, 1.0])).weights == (0.75, 0.25)
    with pytest.raises(InputError, match="cannot be negative"):
        mixture(["heuristic", "random"], [1, -1e-3])


def test_work_is_not_carried_on_by_an_agent_that_has_the_same_name_and_plays_otherwise():
    four = ["heuristic", "random"] * 2
    for key, before, after in (
        ("weights", mixture(four), mixture(four, [9, 1, 9, 1])),
        ("members", mixture(four), mixture(["random"] * 4)),
        ("greedy", load_agent("ppo"), load_agent("ppo", greedy=False)),
    ):
        assert evaluate(before, "random", games=2, resume=key) == evaluate(before, "random", games=2, resume=key)
        with pytest.raises(InputError, match=f"{key} was"):
            evaluate(after, "random", games=2, resume=key)
