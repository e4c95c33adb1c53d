"""Going through a game from one seat's own knowledge: what each choice was worth, and what it cost."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from ..agents.loading import AgentLike, load_agent
from ..envs.core.cards import action_name
from ..envs.game import Game
from ..envs.history import History
from ..envs.moves import Move
from ..envs.records import retrace
from ..support.checks import InputError, brief
from ..support.seeds import seed_or_fresh
from .reports import Block, Fields, Grid, Report, pick

REVIEWER = "search-1000"
COSTLIEST = 3  # how many mistakes a review picks out
# A mistake costs this many standard errors, and a point at least. Two is too few: the best of noisy values is inflated.
_STANDARD_ERRORS, _LEAST_COST = 2.5, 0.01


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


def review(game: Game | History, seat: int | None = None, *, agent: AgentLike = REVIEWER, seed: int = 0) -> "Review":
    """Value every real choice of one seat, from what that seat knew at the time.

    Args:
        game: A game, finished or not, or one seat's history of it.
        seat: Whose play to review. A history names its own.
        agent: The search that judges, loaded or by name, such as "search-4000" or "search@runs/mine".
        seed: Governs the search's guesses.
    """
    from ..agents.search.agent import SearchAgent  # it imports torch

    if isinstance(game, Game):
        if seat is None:
            raise InputError("Say whose play to review, as in review(game, seat=0).")
        game = game.seen_by(seat)
    elif not isinstance(game, History):
        raise InputError(f"review takes a Game or History, not {brief(game)}. For a file, use load_record(path).game.")
    elif seat not in (None, game.seat):
        raise InputError(f"This is the history of seat {game.seat}, so it cannot tell what seat {seat} knew.")
    judge = load_agent(agent)
    if not isinstance(judge, SearchAgent):
        raise InputError(f"A review is made by a search, such as {REVIEWER}, and {judge.name} is not one.")

    imagined = game.imagine(0)  # so that nothing hidden from the seat can play a part
    choices = choices_of(imagined, game.seat)
    to_act = not imagined.over and imagined.seat == game.seat
    estimates = judge.fork(seed_or_fresh(seed)).estimates([then for _, then, _ in choices] + [game] * to_act)
    if to_act:
        choices.append(Choice(len(imagined.history) + 1, game, next(iter(estimates[-1].values))))
    decisions = [
        Decision(number, then, estimate.values, estimate.errors, action)
        for (number, then, action), estimate in zip(choices, estimates, strict=True)
    ]
    advice = decisions.pop() if to_act else None
    return Review(game.seat, decisions, advice)


@dataclass(frozen=True)
class Decision:
    """One moment at which the seat had more than one legal action. Chances run from 0 to 1."""

    number: int
    """The move's place among all the game's moves, from 1, as `chupate replay` numbers them."""
    history: History
    """All that the seat knew then. `history.observe()` gives the position."""
    values: dict[int, float]
    """Each legal action's chance of winning, best first."""
    errors: dict[int, float]
    """For each legal action, the standard error of its distance from the best."""
    action: int
    """The action taken. In `Review.advice`, the best one."""

    @property
    def best(self) -> int:
        """The action with the highest chance of winning."""
        return next(iter(self.values))

    @property
    def chance(self) -> float:
        """The chance of winning after the action taken."""
        return self.values[self.action]

    @property
    def cost(self) -> float:
        """The chance of winning that was given up, as estimated. It is never negative."""
        return self.values[self.best] - self.chance

    @property
    def mistake(self) -> bool:
        """Whether the cost is beyond the noise of the search."""
        return self.cost > max(_STANDARD_ERRORS * self.errors[self.action], _LEAST_COST)

    def as_dict(self) -> Fields:
        return pick(self, "number", "action", "best", "chance", "cost", "mistake", "values", "errors")

    def cells(self, action: int) -> list[str]:
        return [action_name(action), f"{self.values[action]:.1%}"]


@dataclass(frozen=True)
class Review(Report):
    """What `review` returns."""

    seat: int
    decisions: list[Decision]
    """The seat's real choices, in order."""
    advice: Decision | None
    """Its next move, forced or not, if the game stops where it is to act."""

    @property
    def mistakes(self) -> list[Decision]:
        """The decisions that are mistakes, costliest first."""
        return sorted((move for move in self.decisions if move.mistake), key=lambda move: -move.cost)

    @property
    def total(self) -> float:
        """The cost of the mistakes, added up."""
        return sum((move.cost for move in self.mistakes), 0.0)

    def as_dict(self) -> Fields:
        decisions, advice = [move.as_dict() for move in self.decisions], self.advice and self.advice.as_dict()
        return {"seat": self.seat, "decisions": decisions, "total": self.total, "advice": advice}

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [f"Seat {self.seat}. The chances are of winning, from what it knew."]
        blocks += self._decision_blocks() if self.decisions else ["It has made no move that was not forced."]
        if advice := self.advice:
            rows = []
            for action in advice.values:
                remark = "worse" if replace(advice, action=action).mistake else "within the noise"
                rows.append([*advice.cells(action), "best" if action == advice.best else remark])
            blocks += [Grid(["Next move", "Chance", ""], rows), f"Advice: {action_name(advice.best)}."]
        return blocks

    def _decision_blocks(self) -> list[Block]:
        rows, mistakes = [], self.mistakes
        for move in self.decisions:
            remark = "mistake" if move.mistake else "within the noise"
            cost = [f"{100 * move.cost:.1f}", remark] if move.cost else ["", ""]
            rows.append([str(move.number), *move.cells(move.action), *move.cells(move.best), *cost])
        table = Grid(["Move", "Played", "Chance", "Best", "Chance", "Cost", ""], rows)
        if not mistakes:
            return [table, "No move was clearly a mistake."]
        costliest = [
            f"  Move {move.number}: {action_name(move.action)} in place of {action_name(move.best)}, "
            f"{100 * move.cost:.1f} points."
            for move in mistakes[:COSTLIEST]
        ]
        count = f"{len(mistakes)} mistake{'s' * (len(mistakes) > 1)} in {len(self.decisions)} choices"
        return [table, "The costliest moves:", *costliest, f"In all, {count} cost {100 * self.total:.1f} points."]
