"""The method itself, and changing it in a subclass."""

import collections
import copy
import csv
import dataclasses
import shutil
import threading
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from paths import EXAMPLES
from stable_baselines3.common.callbacks import ConvertCallback
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import nn
from training import TINY, weights

from chupate.envs import InputError, action_number, decode
from chupate.train import SelfPlayPPO, Settings, train

ONE_ROLLOUT = TINY | {"steps": 4096}


def halfway():
    return ConvertCallback(lambda found, _: found["self"].num_timesteps < 10_000)


def first_rollout(**settings):
    """The model, and its first rollout."""
    found = []

    class Keeping(SelfPlayPPO):
        def rewards(self, rollout):
            found.append((self, rollout))
            return super().rewards(rollout)

    train(Settings(**ONE_ROLLOUT | settings), algorithm=Keeping)
    return found[0]


def test_advantages_follow_each_seats_own_decisions():
    """Seat 0 chains a Rey, and then skips seat 1. Seat 2 plays, 0 again, 1 at last, and 2 wins. A new game begins."""
    model, rollout = first_rollout(players=3, gae_lambda=0.5)
    rewards = torch.zeros(9, 1, 3)
    rewards[2, 0] = torch.tensor([-1, 0.5, 0.5])  # seat 0 drinks while seat 2 moves
    rewards[5, 0] = torch.tensor([-0.5, -0.5, 1])
    rollout = dataclasses.replace(
        rollout,
        seats=torch.tensor([0, 0, 2, 0, 1, 2, 1, 0, 1])[:, None],
        values=torch.tensor([0.1, 0.2, 0.3, 0.4, -0.1, 0.6, 0.0, 0.5, 0.25])[:, None],
        dones=torch.arange(9)[:, None] == 5,
        trainable=torch.arange(9)[:, None] < 7,
    )
    # Seat 0, backwards: -0.5 - 0.4 = -0.9;  (-1 + 0.4 - 0.2) - 0.45 = -1.25;  (0.2 - 0.1) - 0.625 = -0.525
    # Seat 1: -0.5 + 0.1 = -0.4.  Seat 2: 1 - 0.6 = 0.4;  (0.5 + 0.6 - 0.3) + 0.2 = 1.  Next game: 0.25 - 0.
    advantages = model.advantages(rollout, rewards)[0][:7, 0]
    assert advantages.tolist() == pytest.approx([-0.525, -1.25, 1.0, -0.9, -0.4, 0.4, 0.25])
    model.gae_lambda = 1
    assert model.advantages(rollout, rewards)[1][:6, 0].tolist() == pytest.approx([-1.5, -1.5, 1.5, -0.5, -0.5, 1])
    model.gamma = 0.5
    assert model.advantages(rollout, rewards)[1][:6, 0].tolist() == pytest.approx([-0.625, -1.25, 1, -0.5, -0.5, 1])


def test_a_decision_is_learned_from_once_its_sequel_is_known():
    _, rollout = first_rollout(players=4, opponents="random", opponent_share=0.5)
    for step, table in np.ndindex(rollout.seats.shape):
        followed = rollout.dones[step:, table].any() or rollout.seats[step, table] in rollout.seats[step + 1 :, table]
        assert rollout.trainable[step, table] == (followed and rollout.is_learner[step, table])


def test_an_offence_costs_the_offender_alone():
    model, rollout = first_rollout(players=3, speech=True, offence_cost=0.25)
    silent, rewards, charged = action_number("silent"), model.rewards(rollout), collections.defaultdict(set)
    for step, table in (rollout.action_masks[..., silent] & ~rollout.dones).nonzero().tolist():
        (word,) = set(rollout.action_masks[step, table].nonzero().flatten().tolist()) - {silent}
        from_the_mover = rewards[step, table].roll(-int(rollout.seats[step, table]))
        charged[word, int(rollout.actions[step, table]) == word].add(tuple(from_the_mover.tolist()))
    free, paid, words = {(0, 0, 0)}, {(-0.25, 0, 0)}, [*map(action_number, ("say dos", "última", "call out"))]
    assert [charged[word, True] for word in words] == [paid, free, free]
    assert [charged[word, False] for word in words] == [free, paid, free]


def test_the_loss_and_its_gradients_are_those_of_plain_dense_ppo():
    clipped = []

    class Checked(SelfPlayPPO):
        def loss(self, batch):
            logits, values = self.network(batch.observations, batch.action_masks)
            policy = torch.distributions.Categorical(logits=logits.masked_fill(~batch.action_masks, -1e9))
            ratio = torch.exp(policy.log_prob(batch.actions) - batch.old_log_probs)
            gain = torch.min(ratio * batch.advantages, ratio.clamp(0.9, 1.1) * batch.advantages).mean()
            dense = -gain + 0.7 * ((values - batch.returns) ** 2).mean() - 0.03 * policy.entropy().mean()
            ours = super().loss(batch)
            gradients = [torch.autograd.grad(x, self.network.parameters(), retain_graph=True) for x in (ours, dense)]
            torch.testing.assert_close((ours, gradients[0]), (dense, gradients[1]), atol=1e-5, rtol=1e-4)
            clipped.append(((ratio - 1).abs() > 0.1).float().mean())
            return ours

    settings = Settings(**ONE_ROLLOUT, epochs=3, learning_rate=0.03, clip_range=0.1, vf_coef=0.7, entropy=0.03)
    train(settings, algorithm=Checked)
    assert clipped[0] == 0 < max(clipped)


def test_a_subclass_that_changes_nothing_gives_the_same_weights_and_each_method_changes_them():
    def doubled(name):
        def method(self, *arguments):
            usual = getattr(SelfPlayPPO, name)(self, *arguments)
            return (usual[0].square(), usual[1]) if name == "advantages" else usual.square()

        return type(name, (SelfPlayPPO,), {name: method})

    kinds = [None, type("Same", (SelfPlayPPO,), {}), *map(doubled, ("rewards", "advantages", "loss"))]
    for index, kind in enumerate(kinds):
        train(Settings(**ONE_ROLLOUT, out=str(index)), algorithm=kind)
    assert [weights(str(index)) == weights("0") for index in range(5)] == [True, True, False, False, False]


def test_memory_1_learns_the_same_in_a_subclass_whose_own_loss_keeps_to_one_thread():
    threads = set()

    class Noting(SelfPlayPPO):
        def loss(self, batch):
            threads.add(threading.get_ident())
            return super().loss(batch)

    for name, kind in (("plain", None), ("empty", type("Empty", (SelfPlayPPO,), {})), ("noting", Noting)):
        train(Settings(**ONE_ROLLOUT, architecture="memory-1", threads=2, out=name), algorithm=kind)
    assert weights("plain") == weights("empty") == weights("noting")
    assert threads == {threading.get_ident()}


def test_the_update_sees_edited_observations():
    agreed = []

    class Blinded(SelfPlayPPO):
        def rewards(self, rollout):
            rollout.observations[..., :48] = 0
            return super().rewards(rollout)

        def loss(self, batch):
            agreed.append(torch.allclose(self.network(batch.observations, batch.action_masks)[1], batch.values))
            return super().loss(batch)

    train(Settings(**ONE_ROLLOUT), algorithm=Blinded)
    assert agreed and all(agreed)


def test_a_subclass_may_keep_the_rollout_for_its_loss():
    class Keeping(SelfPlayPPO):
        gamma = 0.5

        def rewards(self, rollout):
            self.last = rollout
            return super().rewards(rollout)

        def loss(self, batch):
            assert (self.gamma, self.last.actions[batch.steps, batch.tables].tolist()) == (0.5, batch.actions.tolist())
            return super().loss(batch)

    train(Settings(**ONE_ROLLOUT, out="run"), algorithm=Keeping)
    train(Settings(**TINY), resume="run", algorithm=Keeping)


def test_a_batch_holds_every_hand():
    checked = []

    class Looking(SelfPlayPPO):
        def loss(self, batch):
            for observation, hands in zip(batch.observations[:20].numpy(), batch.hands.numpy(), strict=False):
                seen = decode(observation)
                checked.append(
                    (np.flatnonzero(hands[0]).tolist(), hands.sum(1).tolist())
                    == (seen.hand, [*seen.hand_sizes, 0, 0, 0, 0, 0])
                )
            return super().loss(batch)

    train(Settings(**ONE_ROLLOUT, players=3), algorithm=Looking)
    assert checked and all(checked)


class Hoarding(SelfPlayPPO):
    """Keeps state of every kind, and all of it reaches the weights."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.beta, self.scale, self.head = 1.0, nn.Parameter(torch.ones(())), nn.Linear(1, 1)
        self.policy.optimizer.add_param_group({"params": [self.scale], "lr": 0.3})
        self.head_optimizer = torch.optim.Adam(self.head.parameters(), 0.1)
        self.recent, self.moments = collections.deque(maxlen=2), {"returns": RunningMeanStd()}
        self.random, self.legacy, self.unsaved = np.random.default_rng(0), np.random.RandomState(0), print
        self.controller, self.league = types.SimpleNamespace(gain=1.0, model=self), []

    def rewards(self, rollout):
        self.spent = 1 - self._current_progress_remaining
        self.moments["returns"].update(rollout.values.numpy().ravel())
        self.recent.append(rollout.values.mean())
        self.beta, self.made_later = self.beta * 0.9, getattr(self, "made_later", 0) + torch.rand(())
        shift = sum(self.recent) + self.made_later + self.random.random() + float(self.moments["returns"].mean)
        self.controller.gain *= self.legacy.uniform(0.5, 1)
        self.league.append(copy.deepcopy(self.network).requires_grad_(False))
        shift += self.controller.gain + sum(past.value.bias[0] for past in self.league)
        return super().rewards(rollout) + 0.1 * self.beta * shift

    def loss(self, batch):
        assert self.policy.optimizer.param_groups[1]["lr"] == pytest.approx(30 * self.lr_schedule(1 - self.spent))
        self.logger.record("own/beta", np.float32(self.beta))
        return super().loss(batch) + (self.head(batch.values[:, None] * self.scale) - 1).square().mean()

    def train(self):
        self.head_optimizer.zero_grad(), super().train(), self.head_optimizer.step()


def test_a_subclasss_own_state_survives_a_resume():
    train(Settings(**TINY, out="alone"), algorithm=Hoarding)
    train(Settings(**TINY, out="run"), algorithm=Hoarding, callbacks=halfway())
    with pytest.raises(InputError, match=r"--algorithm FILE\.py:Hoarding"):
        train(resume="run")
    train(resume="run", algorithm=Hoarding)
    assert weights("run") == weights("alone")
    assert "own/beta" in Path("run/metrics.csv").read_text()


def test_the_magnet_takes_a_network_with_memory():
    train(Settings(**TINY, architecture="memory-1", out="run"), algorithm=f"{EXAMPLES}/magnet.py:Magnet")
    assert "magnet_kl" in Path("run/updates.csv").read_text()


@pytest.mark.parametrize(
    ("file", "algorithm", "network", "metric"),
    [
        ("magnet.py", "Magnet", None, "magnet_kl"),
        ("fading_entropy.py", "FadingEntropy", None, "entropy_bonus"),
        ("hand_prediction.py", None, "Predictor", "hand_loss"),
    ],
)
def test_an_example_trains_resumes_and_is_evaluated(chupate, file, algorithm, network, metric):
    assert len(Path(shutil.copy(EXAMPLES / file, file)).read_text().splitlines()) < 60
    classes = {"algorithm": algorithm and f"{file}:{algorithm}", "network": network and f"{file}:{network}"}
    flags = [f"--{name}={value}" for name, value in classes.items() if value]
    said = chupate(
        "train", *(f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()), "--out=alone", *flags
    ).out
    own_network = flags if network else []
    assert " ".join(own_network).replace("=", " ") in said
    train(Settings(**TINY, out="run"), callbacks=halfway(), **classes)
    assert chupate("train", "--resume", "run", *flags).status == 0
    assert weights("run") == weights("alone")
    assert float(list(csv.DictReader(Path("run/metrics.csv").read_text().splitlines()))[-1][f"train/{metric}"]) > 0
    assert "Games won" in chupate("eval", "run", "heuristic", "--games", 200, *own_network).out


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"loss": lambda self, batch: batch.values}, "must return one number"),
        ({"advantages": lambda self, rollout, rewards: (rewards, rewards)}, r"two tensors of shape \(32, 128\)"),
        ({"rewards": lambda self, rollout: rollout.values}, r"shape \(32, 128, 2\)"),
    ],
)
def test_a_method_that_returns_the_wrong_shape_is_named(methods, message):
    with pytest.raises(InputError, match=message):
        train(Settings(**ONE_ROLLOUT), algorithm=type("Mine", (SelfPlayPPO,), methods))
