"""Going through a game from one seat's own knowledge: what each choice was worth, and what it cost."""

from typing import Any, NamedTuple

from ..agents.loading import as_agent
from ..envs.game import Game
from ..envs.history import History
from ..envs.moves import Move
from ..envs.records import retrace
from ..support.checks import InputError, brief
from ..support.seeds import seed_or_fresh
from .results import Decision, Review

REVIEWER = "search-1000"


class Choice(NamedTuple):
    """A move that was not forced: its number among the game's moves, all that its seat knew then, and the action."""

    number: int
    history: History
    action: int


def choices_of(game: Game, seat: int) -> list[Choice]:
    return [
        Choice(number, position.seen_by(seat), move.action)
        for (number, move), position in zip(enumerate(game.history, 1), retrace(game), strict=False)
        if isinstance(move, Move) and move.seat == seat and len(position.legal_actions()) > 1
    ]


def review(game: Game | History, seat: int | None = None, *, agent: Any = REVIEWER, seed: int = 0) -> Review:
    """Value every real choice of one seat, from what that seat knew at the time.

    Args:
        game: A game, finished or not, or one seat's history of it.
        seat: Whose play to review. A history names its own.
        agent: The search that judges, loaded or by name, such as "search-4000" or "search@runs/mine".
        seed: Governs the search's guesses.
    """
    from ..agents.search import SearchAgent  # it imports torch

    history = _history(game, seat)
    judge = as_agent(agent)
    if not isinstance(judge, SearchAgent):
        raise InputError(f"A review is made by a search, such as {REVIEWER}, and {judge.name} is not one.")

    imagined, seat = history.imagine(0), history.seat  # so that nothing hidden from the seat can play a part
    choices = choices_of(imagined, seat)
    to_act = not imagined.over and imagined.seat == seat
    found = judge.fork(seed_or_fresh(seed)).estimates([then for _, then, _ in choices] + [history] * to_act)
    if to_act:
        choices.append(Choice(len(imagined.history) + 1, history, next(iter(found[-1].values))))
    decisions = [
        Decision(number, then, estimate.values, estimate.errors, action)
        for (number, then, action), estimate in zip(choices, found, strict=True)
    ]
    advice = decisions.pop() if to_act else None
    return Review(seat, decisions, advice)


def _history(game: Game | History, seat: int | None) -> History:
    if isinstance(game, History):
        if seat not in (None, game.seat):
            raise InputError(f"This is the history of seat {game.seat}, so it cannot tell what seat {seat} knew.")
        return game
    if not isinstance(game, Game):
        raise InputError(
            f"review takes a Game or a History, not {brief(game)}. For a file, use load_record(path).game."
        )
    if seat is None:
        raise InputError("Say whose play to review, as in review(game, seat=0).")
    return game.seen_by(seat)
