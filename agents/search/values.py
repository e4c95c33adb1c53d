"""The routine that values a history's legal actions, for choosing one, reviewing them all, and rating the one taken."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...envs.core.cards import DRAW
from ...envs.core.log import GETS, KIND
from ...envs.core.position import Position
from ...envs.game import position_of
from ...envs.history import History
from ...support.checks import InputError
from ...support.compiled.ops import listed
from .playouts import play_out
from .posterior import Posterior, infer_posterior
from .queries import NETWORK, Plan, Query, Routine

_DEALS_AT_ONCE = 512  # bounds the memory
_LOWEST_LOG_ODDS = -9.0  # of an action that is played out, against the network's favourite
_TIE = 1e-4  # log-odds so close differ by rounding alone, which depends on what else is in the batch
_FIRST_ROUND, _SMALLEST_ROUND = 32, 8  # deals. Each later round doubles the total
# The policy is a prior: a unit of log-odds is worth this much chance of winning, and more while the deals are few.
_PRIOR_WEIGHT, _FADING_PRIOR_WEIGHT = 0.001, 0.5
# An action stays in while it would clearly lead if its estimate were so many standard errors higher.
_STANDARD_ERRORS, _NEGLIGIBLE = 1.5, 0.002


@dataclass(frozen=True)
class Estimate:
    values: dict[int, float]
    """Each legal action's chance of winning, from 0 to 1, best first."""
    errors: dict[int, float]
    """For each legal action, the standard error of its distance from the best."""


def estimate(history: History, plan: Plan, random: np.random.Generator) -> Routine[Estimate]:
    """Play every legal action on all the deals."""
    position = _position(history)
    actions = np.array(listed(position.legal))
    picks, chances = yield from _play_all_deals(history, actions, plan, random, cut_off_value=0.0)
    is_sure = np.isin(actions, list(_sure_wins(position)))
    chances[:, is_sure] = 1

    means = chances.mean(0)
    order = np.lexsort((~is_sure, -means))
    gaps = chances - means - (chances - means)[:, order[:1]]
    # A guess that was drawn several times is one piece of evidence. The + 1 keeps a few deals from seeming sure.
    by_guess = np.add.reduceat(gaps, np.flatnonzero(np.diff(picks, prepend=-1)))
    errors = np.sqrt(np.maximum((by_guess**2).sum(0), (gaps**2).sum(0)) + 1) / len(picks)
    errors[order[0]] = 0
    ranked = actions[order].tolist()
    return Estimate(*(dict(zip(ranked, column[order].tolist(), strict=True)) for column in (means, errors)))


def advantage(
    history: History, plan: Plan, random: np.random.Generator, action: int | None
) -> Routine[tuple[int, float]]:
    """The network's own action, and by how much `action` raises the chance of winning above it. None is a forfeit.

    No maximum is taken, so the noise of the playouts adds no bias. A game that is cut off is worth an even share.
    """
    actions, log_odds = yield from _log_odds(history, _position(history), plan)
    if action is not None and log_odds[actions == action] > -_TIE:
        return action, 0.0
    own = int(actions[log_odds.argmax()])
    played = np.array([own] if action is None else [action, own])
    _, outcomes = yield from _play_all_deals(history, played, plan, random, cut_off_value=1 / history.rules.players)
    shares = outcomes.mean(0)
    return own, float((0 if action is None else shares[0]) - shares[-1])


def choose(history: History, plan: Plan, random: np.random.Generator) -> Routine[int]:
    """The best action. It plays out only those that the network takes seriously, and each only while it may be best."""
    position = _position(history)
    if (sure := next(_sure_wins(position), None)) is not None:
        return sure
    actions, log_odds = yield from _log_odds(history, position, plan)
    if plan.horizon_at(history.rules, position["steps"]):  # otherwise the network has not learned to win this game
        actions, log_odds = actions[log_odds > _LOWEST_LOG_ODDS], log_odds[log_odds > _LOWEST_LOG_ODDS]
    if len(actions) == 1:
        return int(actions[0])

    posterior = yield from infer_posterior(history, plan, random)
    shares, count = np.zeros((0, len(actions))), min(_FIRST_ROUND, plan.deals)
    budget = 5 * plan.deals // 2  # playouts of all actions together. The first round is played whatever it costs
    while True:
        budget -= count * len(actions)
        picks = _resample(posterior, count, random)
        # As in the `win` reward, a game that is cut off is worth an even share.
        outcomes = yield from play_out(history, posterior, picks, actions, plan, random, 1 / history.rules.players)
        shares = np.concatenate([shares, outcomes])
        scores = shares + (_PRIOR_WEIGHT + _FADING_PRIOR_WEIGHT / len(shares)) * log_odds
        leader = scores.mean(0).argmax()
        gaps = scores - scores[:, leader, None]
        contenders = gaps.mean(0) + _STANDARD_ERRORS * gaps.std(0) / np.sqrt(len(gaps)) > _NEGLIGIBLE
        contenders[leader] = True
        count = min(len(shares), _DEALS_AT_ONCE, plan.deals - len(shares), budget // int(contenders.sum()))
        if contenders.sum() == 1 or count < _SMALLEST_ROUND:
            return int(actions[leader])
        actions, log_odds, shares = actions[contenders], log_odds[contenders], shares[:, contenders]


def _sure_wins(position: Position) -> Iterator[int]:
    """The actions after which the seat to act can win before anybody draws or another seat acts."""
    for action in listed(position.legal & ~(1 << DRAW)):
        after = position.copy(with_past=False)
        after.step(action)
        goes_on = after.seat == position.seat and GETS not in after.events[:, KIND].tolist()
        if after["winner"] == position.seat or (goes_on and next(_sure_wins(after), None) is not None):
            yield action


def _log_odds(history: History, position: Position, plan: Plan) -> Routine[tuple[np.ndarray, np.ndarray]]:
    """The legal actions, and the network's log-odds of each against its favourite."""
    observation, mask = (array[None] for array in position.observe(history.seat).values())
    histories = history.array(form)[None] if isinstance(form := plan.history_forms.get(NETWORK), int) else None
    logits, _ = yield Query(NETWORK, observation, mask.view(bool), histories)
    actions = np.flatnonzero(mask)
    return actions, logits[0, actions].astype(float) - logits[0, actions].max()


def _play_all_deals(
    history: History, actions: np.ndarray, plan: Plan, random: np.random.Generator, cut_off_value: float
) -> Routine[tuple[np.ndarray, np.ndarray]]:
    """The guesses that were drawn, and how each action fares on each."""
    posterior = yield from infer_posterior(history, plan, random)
    picks, parts = _resample(posterior, plan.deals, random), []
    for start in range(0, plan.deals, _DEALS_AT_ONCE):
        part = picks[start : start + _DEALS_AT_ONCE]
        parts.append((yield from play_out(history, posterior, part, actions, plan, random, cut_off_value)))
    return picks, np.concatenate(parts)


def _position(history: History) -> Position:
    """One game that fits the history, for what the seat knows of the present."""
    game = history.imagine(0)
    if game.over or game.seat != history.seat:
        now = "the game is over" if game.over else f"seat {game.seat} is to act"
        raise InputError(f"In this history of seat {history.seat} {now}, so there are no actions to value.")
    return position_of(game)


def _resample(posterior: Posterior, count: int, random: np.random.Generator) -> np.ndarray:
    """`count` guesses, in rising order, by systematic resampling. It adds less noise than independent draws."""
    edges = np.cumsum(posterior.weights)
    return np.searchsorted(edges[:-1], (np.arange(count) + random.random()) / count * edges[-1], "right")
