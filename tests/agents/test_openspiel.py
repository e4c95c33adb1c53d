"""The game in OpenSpiel, and agents that cross between the two."""

import pickle
import runpy
from collections import Counter

import numpy as np
import pyspiel
import pytest
from open_spiel.python import rl_environment
from open_spiel.python.algorithms import exploitability as their_exploitability
from open_spiel.python.algorithms.evaluate_bots import evaluate_bots
from open_spiel.python.algorithms.generate_playthrough import playthrough
from open_spiel.python.algorithms.tabular_qlearner import QLearner
from open_spiel.python.bots.uniform_random import UniformRandomBot
from open_spiel.python.policy import UniformRandomPolicy
from open_spiel.python.pytorch.deep_cfr import DeepCFRSolver
from paths import EXAMPLES
from table import card, cards, random_game

from chupate.agents import AgentError
from chupate.agents.openspiel import as_bot, as_policy, from_openspiel
from chupate.arena import evaluate, exploitability
from chupate.envs import Game, History, InputError, Rules


def load(**parameters):
    return pyspiel.load_game("chupate_dos", parameters)


def after(game, names):
    state = game.new_initial_state()
    for action in cards(names):
        state.apply_action(action)
    return state


def random_states(game, seed):
    state, random = game.new_initial_state(), np.random.default_rng(seed)
    while not state.is_terminal():
        yield state
        state = state.child(int(random.choice(state.legal_actions())))
    yield state


@pytest.mark.parametrize(
    "parameters",
    [
        *({"players": n, "deck": 48 if n == 8 else 40, "speech": on} for n in (2, 3, 8) for on in (False, True)),
        {"deck": 8},
        {"deck": 10, "dos_on_dos": True, "rey_can_finish": True},
        {"players": 3, "reward": "drinks", "speech": True},
        {"players": 7, "max_steps": 1},
        {"cards_dealt": 3, "draw": "until", "may_draw": True, "stacking": False},
    ],
    ids=str,
)
def test_openspiels_own_checks_pass(parameters):
    pyspiel.random_sim_test(load(**{"max_steps": 60} | parameters), num_sims=2, serialize=True, verbose=False)


def test_every_rule_is_a_parameter():
    game = pyspiel.load_game("chupate_dos(players=3,deck=48,speech=True,dos_on_dos=True,max_steps=9)")
    assert game.rules == pickle.loads(pickle.dumps(game)).rules == Rules(3, 48, True, True, False, 9)
    assert game.get_parameters().keys() == {*vars(Rules()), "reward"}
    with pytest.raises(InputError, match="two players"):
        load(players=3, deck=8)


def test_every_deal_is_as_likely_as_any_other():
    def deals(state, chance):
        if not state.is_chance_node():
            return [chance]
        return [each for outcome, its in state.chance_outcomes() for each in deals(state.child(outcome), chance * its)]

    assert deals(load(deck=8).new_initial_state(), 1) == pytest.approx([1 / 1680] * 1680)


def test_each_card_drawn_is_a_chance_node_that_only_its_seat_sees():
    state = after(load(deck=8), "2o 7c 7o 12c 12o 2o draw")
    assert state.chance_outcomes() == [(each, 1 / 3) for each in cards("10o 2c 10c")]
    one, other = state.child(card("10o")), state.child(card("2c"))
    assert one.chance_outcomes() == [(each, 1 / 2) for each in cards("2c 10c")]
    for pair in (one, other), (one.child(card("10c")), other.child(card("10c"))):
        assert [len({each.information_state_string(seat) for each in pair}) for seat in range(2)] == [1, 2]
    assert [len({tuple(each.information_state_tensor(seat)) for each in pair}) for seat in range(2)] == [1, 2]
    with pytest.raises(InputError, match="cannot come here"):
        state.apply_action(card("7o"))
    with pytest.raises(InputError, match="chance node"):
        state.seen_by(0)


def test_a_draw_offers_the_whole_stock_through_reshuffles():
    reshuffles = 0
    for seed in range(6):
        stock, played, top, dealt = set(range(48)), set(), None, 0
        for state in random_states(load(players=8, deck=48, speech=True, max_steps=200), seed):
            if state.history():
                last = state.full_history()[-1]
                dealt += 1
                if last.player == pyspiel.PlayerId.CHANCE:
                    stock.remove(last.action)
                    top = last.action if dealt == 41 else top
                elif last.action < 48:
                    played, top = played | {top}, last.action
            if state.is_chance_node() and dealt > 40:
                if not stock:
                    stock, played, reshuffles = played, set(), reshuffles + 1
                assert state.chance_outcomes() == [(each, 1 / len(stock)) for each in sorted(stock)]
    assert reshuffles > 5


@pytest.mark.parametrize("parameters", [{"deck": 10}, {"players": 6, "speech": True, "max_steps": 80}], ids=str)
def test_a_resampled_state_looks_the_same_and_has_a_whole_history(parameters):
    game, sampler, changed = load(**parameters), pyspiel.UniformProbabilitySampler(1, 0.0, 1.0), 0
    for state in random_states(game, 0):
        if not state.is_chance_node():
            twin = state.resample_from_infostate(1, sampler)
            assert History.parse(twin.information_state_string(1)) == state.seen_by(1)
            assert twin.observation_tensor(1) == state.observation_tensor(1)
            assert len(twin.history()) == len(state.history())
            changed += str(twin) != str(state)
    assert changed


def test_a_history_with_any_mano_finds_its_state():
    game = load(players=3)
    for played in random_game(Rules(3), seed=2):
        state = game.state_from(played.seen_by(played.seat), seed=0)
        assert state.legal_actions() == played.legal_actions()
    assert np.argmax(state.returns()) == (played.winner - played.mano) % 3
    with pytest.raises(InputError, match="by hand"):
        game.state_from(Game.position(["2o", "3o", "4o"], "5o").seen_by(0))


def test_the_drinks_are_paid_at_the_end():
    state = after(load(deck=8, reward="drinks"), "2o 7o 7c 12c 12o 2o draw 2c 10c")
    assert state.returns() == [0, 0]
    state.apply_action(card("7o"))
    assert state.returns() == state.returns() == [(4 + 4 + 7) / 2, -(4 + 4 + 7) / 2]


def test_openspiels_rl_environment_plays_a_game():
    environment = rl_environment.Environment(load(deck=8))
    step = environment.reset()
    while not step.last():
        step = environment.step([step.observations["legal_actions"][step.current_player()][0]])
    assert len(step.observations["info_state"][0]) == 2 + 95 + 36 * 3


@pytest.mark.parametrize("deck", [8, 10])
def test_a_small_decks_tensors_lose_nothing(deck):
    game, strings = load(deck=deck), {}
    for seed in range(100):
        for state in random_states(game, seed):
            for player in range(2 * (not state.is_chance_node())):
                string = state.information_state_string(player)
                assert strings.setdefault(tuple(state.information_state_tensor(player)), string) == string
                whole = state.seen_by(player).observe()["observation"]
                assert np.count_nonzero(state.observation_tensor(player)) == 1 + np.count_nonzero(whole)


def test_our_agents_play_there_as_bots():
    class Remembering:
        def reset(self):
            self.turns = 0

        def act(self, observation, action_mask, history):
            self.turns += 1
            assert self.turns == len(history.decisions()[0])
            return int(action_mask.argmax())

    game, random = load(), np.random.RandomState(0)
    bots = [as_bot("heuristic", seed=0), UniformRandomBot(1, random)]
    assert Counter(evaluate_bots(game.new_initial_state(), bots, random)[0] for _ in range(150))[1] > 85
    for _ in range(3):
        assert sum(evaluate_bots(game.new_initial_state(), [as_bot(Remembering)] * 2, random)) == 0


def test_their_policies_and_bots_enter_our_arena():
    game, random = load(deck=8), np.random.RandomState(0)
    for player in UniformRandomPolicy(game), [UniformRandomBot(seat, random) for seat in range(2)]:
        result = evaluate("cfr", from_openspiel(game, player), game.rules, games=600)
        assert result.ci95[0] > result.even_share
    with pytest.raises(AgentError, match="the OpenSpiel game is of"):
        evaluate(from_openspiel(game, UniformRandomPolicy(game)), "random", games=10)


def test_a_player_that_would_go_wrong_at_our_tables_is_refused():
    game = load(deck=8)
    policy, bots = UniformRandomPolicy(game), [UniformRandomBot(seat, np.random.RandomState(0)) for seat in range(2)]
    in_cpp = [pyspiel.make_uniform_random_bot(seat, 0) for seat in range(2)]
    for player, message in [
        (pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 1.5, 5), "crashes on games in Python"),
        (bots[0], "bound to one player"),
        (bots[::-1], "bound to one player"),
        (in_cpp[0], "bound to one player"),
        ([policy], "a list of 2"),
        ([bots[0], policy], "of one kind"),
        ("cfr", "policy or bot"),
        (None, "policy or bot"),
    ]:
        with pytest.raises(InputError, match=message):
            from_openspiel(game, player)
    with pytest.raises(InputError, match="must come from"):
        from_openspiel(pyspiel.load_game("kuhn_poker"), policy)
    assert evaluate(from_openspiel(game, in_cpp), "random", game.rules, games=4).games == 4


@pytest.mark.parametrize("name", ["heuristic", "cfr-3"])
def test_an_agent_is_the_same_after_crossing_over_and_back(name):
    game = load(deck=8, max_steps=3)
    there_and_back = exploitability(from_openspiel(game, as_policy(game, name)), game.rules)
    assert there_and_back.by_seat == pytest.approx(exploitability(name, game.rules).by_seat, abs=1e-9)
    assert not there_and_back.fixed_choices


def test_the_ismcts_example_plays(capsys):
    runpy.run_path(EXAMPLES / "openspiel_ismcts.py")["main"](games=2, simulations=5)
    assert "of 2 games" in capsys.readouterr().out


def test_the_cfr_example_lowers_the_exploitability(capsys):
    runpy.run_path(EXAMPLES / "openspiel_cfr.py")["main"]("chupate_dos(deck=8,max_steps=2)", iterations=2)
    ours = Rules(deck=8, max_steps=2)
    assert float(capsys.readouterr().out.split()[-1]) < exploitability("random", ours).value - 0.001


@pytest.mark.slow
@pytest.mark.parametrize("name", ["random", "sample:ppo"])
def test_their_nash_conv_is_twice_our_exploitability(name):
    game = load(deck=8)
    policy = UniformRandomPolicy(game) if name == "random" else as_policy(game, name)
    nash_conv = their_exploitability.nash_conv(game, policy)
    assert nash_conv == pytest.approx(2 * exploitability(name, game.rules).value, abs=1e-6)


def test_a_policy_that_wastes_weight_on_illegal_actions_is_measured_as_it_plays():
    game = load(deck=8, max_steps=3)
    batches = {"batch_size_advantage": 4, "batch_size_strategy": 4}  # or it learns from its buffers' unwritten rows
    solver = DeepCFRSolver(game, (8,), (8,), num_iterations=1, num_traversals=10, memory_capacity=100, **batches)
    solver.solve()
    assert not exploitability(from_openspiel(game, solver), game.rules).fixed_choices

    class Halved(UniformRandomPolicy):
        def action_probabilities(self, state, player_id=None):
            return {action: chance / 2 for action, chance in super().action_probabilities(state).items()}

    found = exploitability(from_openspiel(game, Halved(game)), game.rules)
    assert found.value == pytest.approx(exploitability("random", game.rules).value)


def test_a_policy_of_ours_can_be_pickled():
    game = load(deck=8)
    policy, state = as_policy(game, "heuristic"), after(game, "2o 7c 7o 10c 12o")
    assert pickle.loads(pickle.dumps(policy)).action_probabilities(state) == policy.action_probabilities(state)


def test_an_rl_agent_plays_from_its_information_state_and_does_not_learn():
    game, asked = load(deck=8), []

    class Watched(QLearner):
        def step(self, time_step, is_evaluation=False):
            asked.append((len(time_step.observations["info_state"][self._player_id]), is_evaluation))
            return super().step(time_step, is_evaluation)

    learners = [Watched(seat, 57) for seat in range(2)]
    assert evaluate(from_openspiel(game, learners), "random", game.rules, games=20).standings[0].name == "Watched"
    assert set(asked) == {(game.information_state_tensor_size(), True)}
    with pytest.raises(InputError, match="bound to one player"):
        from_openspiel(game, learners[0])


def test_a_playthrough_is_generated():
    text = playthrough("chupate_dos(deck=8)", None, seed=0)
    assert "InformationStateString(0)" in text
    assert "PublicObservationString" not in text  # which is no type of ours
    assert text.splitlines()[-1].startswith("Returns()")
