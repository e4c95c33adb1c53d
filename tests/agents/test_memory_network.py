"""The architecture that reads the history, and what the shipped one has learned to read."""

import json

import numpy as np
import pytest
import torch
from table import cards
from training import TINY, weights

from chupate.agents import Network, load_agent
from chupate.envs import Game, History, InputError, Rules, Tables
from chupate.train import SelfPlayPPO, Settings, train

SHORT = TINY | {"architecture": "memory-1", "steps": 4096}
EVERY_KIND = [Rules(), Rules(4, dos_on_dos=True), Rules(8, 48, speech=True), Rules(deck=10)]


@pytest.fixture(scope="module")
def shipped():
    return load_agent("ppo-memory").network


@pytest.fixture
def untrained(shipped):
    return type(shipped)(16)


def mid_game(rules, agent, count=600, steps=40):
    """Observations, masks, histories and the true hands."""
    tables, player = Tables(rules, count, seed=0), load_agent(agent, seed=0)
    batch = tables.reset()
    for _ in range(steps):
        batch = tables.step(player.act_batch(*batch[:2]))
    hands = tables.state()[:, 829:].reshape(-1, 8, 48)
    return tuple(map(torch.from_numpy, (*batch[:2], tables.history_arrays(), hands.copy())))


def next_seat_holds(network, moves, wanted):
    history = History.parse(f"hand: 1c 3c 4e 5b 6b\ntop: 6o\n{moves}")
    seen = history.observe()["observation"], history.array()
    return network.hand_chances(*(each[None] for each in seen))[0, 1, cards(wanted)].sum().item()


def test_before_it_has_learned_every_hand_is_equally_likely(untrained):
    assert next_seat_holds(untrained, "mano: 1\n1: 10b copas", "1o 3o 4o") == pytest.approx(3 * 4 / 33, abs=1e-3)


def test_a_forced_draw_is_held_against_the_old_cards_alone(untrained):
    """It draws two for want of oros, so only the second can be one. Then it plays an oros, and that card is spent."""
    drew = "mano: 1\n1: draws 2\nme: 6b\n1: 1b\nme: 1c"
    assert 0.1 < next_seat_holds(untrained, drew, "1o 2o 3o 4o 5o 7o 11o 12o") < 0.4
    assert next_seat_holds(untrained, f"{drew}\n1: 1o", "2o 3o 4o 5o 7o 11o 12o") == 0


def test_it_has_learned_that_a_sota_is_played_for_want_of_the_suit(shipped, untrained):
    oros = [next_seat_holds(each, "mano: 1\n1: 10b copas", "1o 3o 4o 5o") for each in (shipped, untrained)]
    assert oros[0] < oros[1] / 2


@pytest.mark.parametrize("rules", EVERY_KIND)
def test_the_chances_fit_the_hands_and_come_true(untrained, rules):
    observations, _, histories, hands = mid_game(rules, "random", steps=70)
    chances, hands = untrained.hand_chances(observations, histories)[:, 1:], hands[:, 1:].float()
    torch.testing.assert_close(chances.sum(2), hands.sum(2), atol=0.01, rtol=0)
    assert chances[hands > 0].min() > 0
    possible = chances > 0
    for part in chances[possible].argsort().chunk(3):
        assert abs(hands[possible][part].mean() - chances[possible][part].mean()) < 0.06


@pytest.mark.parametrize("players", [2, 4])
def test_the_shipped_filter_reads_the_hands_better_than_the_deductions(shipped, untrained, players):
    observations, _, histories, hands = mid_game(Rules(players), "ppo", count=2000)
    learned, plain = (each.belief_loss(observations, histories, hands).item() for each in (shipped, untrained))
    assert learned < plain - 0.02


def test_following_its_gradient_lowers_the_belief_loss(untrained):
    observations, _, histories, hands = mid_game(Rules(), "heuristic")
    optimizer, losses = torch.optim.Adam([untrained.evidence], 0.003), []
    for _ in range(10):
        optimizer.zero_grad()
        losses.append(untrained.belief_loss(observations, histories, hands))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0] - 0.05


def test_hidden_cards_change_nothing():
    agent, games = load_agent("ppo-memory"), [Game.position(["1o 3o 4c", hand], "6o") for hand in ("2o 2c", "5e 6b")]
    one, other = (agent.assess(*game.observe(0).values(), game.seen_by(0)) for game in games)
    assert (one[0].tolist(), one[1]) == (other[0].tolist(), other[1])


def test_any_bytes_for_a_history_give_finite_answers_or_are_refused(shipped):
    observations, masks, histories, _ = mid_game(EVERY_KIND, "random", count=200)
    noise = np.random.default_rng(0).integers((2, 0, 0, 0), (28, 8, 58, 49), histories.shape, np.uint8)
    assert all(each.isfinite().all() for each in shipped(observations, masks, torch.from_numpy(noise)))
    with pytest.raises(InputError, match="not the array of a history"):
        shipped(observations, masks, torch.from_numpy(noise + 50))
    with pytest.raises(InputError, match="200 observations and 3 histories"):
        shipped(observations, masks, histories[:3])


def test_it_trains_by_a_setting_resumes_and_is_evaluated(chupate):
    whole = train(Settings(**SHORT, players=[2, 5], rollout_steps=16, out="whole"))
    assert whole.network.evidence.any()
    with pytest.raises(KeyboardInterrupt):
        train(Settings.from_toml("whole/settings.toml").changed({"out": "cut"}), progress=_stop_half_way)
    train(resume="cut")
    assert weights("cut") == weights("whole")
    assert json.loads(chupate("eval", "cut", "random", "--games", 20, "--json").out)["games"] == 20


def test_the_filter_learns_beside_a_loss_of_ones_own():
    class ValuesOnly(SelfPlayPPO):
        def loss(self, batch):
            return (batch.values - batch.returns).square().mean()

    assert train(Settings(**SHORT), algorithm=ValuesOnly).network.evidence.any()


def _stop_half_way(share, row):
    if share >= 0.5:
        raise KeyboardInterrupt


def test_it_starts_from_the_released_layers_and_not_the_other_way():
    settings = Settings(architecture="memory-1", init="ppo", steps=256, eval_games=20, tables=128, learning_rate=1e-9)
    torch.testing.assert_close(train(settings).network.judge.weight, load_agent("ppo").network.judge.weight)
    with pytest.raises(InputError, match="shared-suits-1 cannot hold it"):
        train(settings.changed({"architecture": "shared-suits-1", "init": "ppo-memory"}))
    with pytest.raises(InputError, match="Give one of them"):
        train(settings, network=Network)
