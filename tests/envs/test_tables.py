import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table import any_rules, seeds

from chupate.agents import load_agent
from chupate.envs import Game, InputError, Rules, Tables, decode, env


def first_legal(batch):
    return batch.action_masks.argmax(1)


def test_it_stops_only_at_real_decisions_and_deals_again_at_once():
    tables, games = Tables(Rules(3), count=64, seed=0), 0
    batch = tables.reset()
    for _ in range(100):
        assert (batch.action_masks.sum(1) > 1).all()
        batch = tables.step(first_legal(batch))
        assert ((batch.winners >= 0) == batch.terminated).all()
        assert (batch.rewards.argmax(1) == batch.winners)[batch.terminated].all()
        assert not batch.rewards[~batch.terminated].any()
        games += batch.terminated.sum()
    assert games > 200


@given(any_rules(), st.sampled_from(["win", "drinks"]), seeds)
def test_game_tables_and_the_aec_environment_agree(rules, reward, seed):
    aec, tables, bot = env(**vars(rules), reward=reward), Tables(rules, 1, 0, reward), load_agent("random", seed)
    aec.reset(seed=seed, options={"mano": 0})
    game = Game(rules, aec.game.seed)
    batch, paid = tables.reset([game.seed]), np.zeros(rules.players)
    earned = batch.rewards[0].astype(float)
    while not game.over:
        seen, action = game.observe(game.seat), game.legal_actions()[0]
        assert (aec.last()[0]["observation"] == seen["observation"]).all()
        if len(game.legal_actions()) > 1:
            assert batch.seats[0] == game.seat
            assert (batch.observations[0] == seen["observation"]).all()
            assert (batch.action_masks[0] == seen["action_mask"]).all()
            action = bot.act(seen["observation"], seen["action_mask"])
            batch = tables.step([action])
            earned += batch.rewards[0]
        game.step(action), aec.step(action)
        paid += list(aec.rewards.values())
    assert earned == pytest.approx(paid, abs=1e-4)
    assert (batch.seats[0], batch.winners[0]) == (-1, -1 if game.winner is None else game.winner)
    assert batch.half_glasses[0].tolist() == game.half_glasses
    assert (tables.final_observations([1])[0] == game.observe(1)["observation"]).all()


def test_mixed_tables_pad_with_zeros_and_rewards_sum_to_zero():
    tables = Tables([Rules(2), Rules(5, speech=True)], count=8, seed=1, reward="drinks")
    batch, paid = tables.reset(), 0
    assert [decode(each).players for each in batch.observations] == tables.players.tolist() == [2, 5] * 4
    for _ in range(100):
        batch = tables.step(first_legal(batch))
        assert not batch.rewards[::2, 2:].any()
        assert batch.rewards.sum(1) == pytest.approx(0, abs=1e-4)
        paid += abs(batch.rewards).sum()
    assert paid > 0


def test_returned_arrays_are_never_overwritten():
    tables = Tables(count=16, seed=0)
    batch = tables.reset()
    kept = [array.copy() for array in batch]
    tables.step(first_legal(tables.step(first_legal(batch))))
    assert all((array == copy).all() for array, copy in zip(batch, kept, strict=True))


@pytest.mark.parametrize("wrong", [56, 57, -1, 2**40])
def test_one_illegal_action_refuses_the_whole_call(wrong):
    tables = Tables(count=16, seed=0)
    actions, before = first_legal(tables.reset()), tables.state()
    actions[9] = wrong
    with pytest.raises(InputError, match="Table 9"):
        tables.step(actions)
    assert (tables.state() == before).all()


@pytest.mark.parametrize("actions", [[0], np.zeros(4), np.zeros((4, 1), int), None])
def test_actions_of_the_wrong_shape_or_kind_never_reach_a_kernel(actions):
    tables = Tables(count=4, seed=0)
    tables.reset()
    with pytest.raises(InputError, match="4 whole numbers"):
        tables.step(actions)


def test_neighbouring_seeds_share_no_deal():
    deals = [{row.tobytes() for row in Tables(count=100, seed=seed).reset().observations} for seed in (0, 0, 1)]
    assert deals[0] == deals[1]
    assert not deals[0] & deals[2]


def test_games_too_short_for_a_decision_do_not_hang():
    tables = Tables(Rules(max_steps=1), count=50, seed=0)
    assert tables.step(first_legal(tables.reset())).truncated.all()


def test_a_billion_tables_are_refused():
    with pytest.raises(InputError, match="1,000,000"):
        Tables(count=10**9)
