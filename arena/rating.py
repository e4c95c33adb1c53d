"""Rating an agent from its moves, by the performance difference lemma.

An agent's win rate, less that of a baseline in its seat, is the expected sum of the baseline's advantage function over
the agent's own moves. A search estimates each advantage from what the seat knew, so the luck of the cards drops out.
"""

import collections
import contextlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Unpack, cast

import numpy as np

from ..agents.loading import AgentLike, AgentSource, read_agent, versioned
from ..envs.core.cards import action_name
from ..envs.game import Game
from ..envs.rules import Rules, checked_rules, house_rules
from ..support.checks import InputError
from ..support.seeds import seed_or_fresh
from . import reports
from .evaluation import Result, evaluations, schedule_for
from .judging import Judgement, RatedGame, RatedMove, SavedGame, judge_games, opponent_models, saved_games
from .reports import Block, Fields, Grid, pick, with_interval
from .reviewing import choices_of
from .runner.identity import input_hashes
from .runner.options import Keywords, Options
from .runner.resuming import WorkLog, check_unchanged
from .sequential import Tested, games_and_margin, until_decided
from .stats import Interval, Moments, best_weight, by_cluster

JUDGE = "search-v1"
DEFAULT_GAMES, MAX_RATED_GAMES = 300, 10**6
_DEALS_FOR_A_WEIGHT = 50  # with fewer, a fitted weight makes the interval too narrow
_MOVES_PRINTED, _MOVES_IN_JSON = 5, 20


def rate(
    agent: AgentLike | SavedGame | Iterable[SavedGame],
    rules: Rules | None = None,
    games: int | None = None,
    seed: int = 0,
    *,
    sequential: bool = False,
    margin: float | None = None,
    name: str | None = None,
    judge: str | os.PathLike[str] | AgentSource | None = None,
    **keywords: Unpack[Keywords],
) -> "Rating":
    """Estimate from an agent's moves how much more often it wins than `ppo` would in its seat.

    Args:
        agent: Anything that `evaluate` takes. It plays against `ppo`. With `name`, saved games instead: a folder, or
            a list of paths or of what `load_record` returns.
        rules: The table, by default of two players.
        games: How many to play, rounded up to whole deals: by default 300, or with `sequential` up to 15,000.
        seed: Governs the deals, the agent's own chance, and apart from that the judge's.
        name: Whose moves to rate in the saved games. The judge models the opponents that they name, where it can.
        judge: The search that values the moves, by name. The network under it takes the place of `ppo`. By default
            it is search-v1, or under house rules the search on `ppo-house`.
        sequential, margin, threads, progress, processes, ray, resume: As for `evaluate`, which also lists the errors.
        concurrency: As for `evaluate`. With it, `threads`, `processes` and `ray` are for the judge alone.
        on_illegal: As for `evaluate`. The random move is then judged, and a forfeit costs the whole chance of winning.
    """
    if isinstance(rules, str):
        raise InputError(f"An agent is rated against ppo, so give no opponent. For saved games, write name={rules!r}.")
    if name is None and isinstance(agent, list | tuple):
        raise InputError("Say whose moves to rate in these games, as in rate(records, name='Ana').")
    played = [] if name is None else saved_games(name, agent)
    tables = [rated.game.rules for rated in played] or [Rules() if rules is None else checked_rules(rules)]
    judge = _judge_for(judge, any(map(house_rules, tables)))
    seed, concurrency = seed_or_fresh(seed), keywords.get("concurrency")
    judging = Options(keywords | {"concurrency": None})
    playing = Options(keywords | {"threads": None, "processes": False, "ray": None} if concurrency else keywords)
    # Saved games use the folder itself, so that one which holds an agent's unfinished games is refused.
    folder = judging.folder and judging.folder / ("judging" if name is None else "")
    if folder:
        hashes = input_hashes([judge.name], [judge])
        check_unchanged(folder, {"judge": judge.name, "sha256": hashes, "seed": seed, "name": name})

    (most, margin), judged = games_and_margin(games, DEFAULT_GAMES, sequential, margin), list[Judgement]()
    log = WorkLog(folder, "moves")

    def rated(name: str, result: Result | None, total: int) -> Rating:
        """Judge the games that are new. Where they were played here, that was the first half of the work."""
        with contextlib.closing(judge_games(played, len(judged), judge, seed, judging, log)) as judgements:
            for judgement in judgements:
                judged.append(judgement)
                judging.progress((len(played) + len(judged)) // 2 if result else len(judged), total)
        return _rating(name, played, judged, judge, seed, result)

    if name is not None:
        if (rules, games, margin, concurrency, playing.on_illegal) != (None, None, None, None, "raise"):
            raise InputError("Saved games are played. Leave out rules, games, sequential, concurrency and on_illegal.")
        return rated(name, None, len(played))
    if sequential and playing.ray:
        raise InputError("A sequential rating plays and judges by turns, on this machine. Leave ray out.")
    opponent = judge.opponent_model or replace(judge, name=judge.target, deals=None, house=None)
    schedule = replace(schedule_for(opponent, rules, most, seed, MAX_RATED_GAMES), margin=margin)
    playing.progress = lambda done, total: judging.progress((done + len(judged)) // 2, total)

    def rating_of(look: list[Result]) -> Rating:
        (result,) = look
        for at in range(len(played), result.games):
            played.append(RatedGame(*result.kept[at], [at % result.rules.players], (), f"game {at + 1}"))
        return rated(result.standings[0].name, result, schedule.games)

    looks = evaluations([cast(AgentLike, agent)], opponent, schedule, playing, schedule.games)
    return until_decided(looks, rating_of, judging)


def _judge_for(judge: object, has_house_rules: bool) -> AgentSource:
    judge = ("search" if has_house_rules else JUDGE) if judge is None else judge
    judge = read_agent(judge) if isinstance(judge, str | os.PathLike) else judge
    if not isinstance(judge, AgentSource) or judge.deals is None:
        raise InputError(f"The judge must be a search, given by a name such as {JUDGE} or search@runs/mine.")
    return (has_house_rules and judge.house) or judge


def _rating(
    name: str, played: list[RatedGame], judged: list[Judgement], judge: AgentSource, seed: int, result: Result | None
) -> "Rating":
    """The mean gain and its interval, from each game's judged moves. The games of one deal are one sample."""
    choices, moves = sum(choices for choices, _ in judged), [moves for _, moves in judged]
    helped = [(game, seat) for game in played if game.hinted for seat in game.seats]
    hinted = sum(choice.number in game.hinted for game, seat in helped for choice in choices_of(game.game, seat))
    if hinted and not choices:
        raise InputError(f"Every choice of {name} had a hint, so there is none of their own to rate.")
    opponents: dict[str, str | None] = {}
    for names in sorted({game.opponents(seat) for game in played for seat in game.seats}):
        opponents.update(zip(names, opponent_models(names, judge), strict=True))

    by_game = [sum(move.gain for move in own) / len(game.seats) for own, game in zip(moves, played, strict=True)]
    deals = [(rated.game.seed, str(rated.game.order)) for rated in played]
    gains = by_cluster(by_game, deals) * (1 + hinted / max(choices, 1))
    wins = by_cluster([(game.winner in game.seats) / len(game.seats) for game in played], deals)
    pars = by_cluster([game.par for game in played], deals)
    # Where the baseline wins at par, the margin over par estimates the same gain, so it is a control variate.
    at_par = not hinted and set(opponents.values()) == {judge.target} and _is_duplicate(played)
    weight = best_weight(gains, wins - pars) if at_par and len(gains) >= _DEALS_FOR_A_WEIGHT else 0.0
    margin = result.margin if result else None
    mixed, won = (Moments.of(values, margin is not None) for values in (gains + weight * (wins - pars - gains), wins))
    par = 1 / played[0].game.rules.players
    possible = (-par, 1 - par) if at_par else (-1, 1)
    gain, low, high = np.clip([mixed.mean, *mixed.gain_interval(len(played))], *possible).tolist()
    is_baseline = result and not any(moves) and versioned(name) == versioned(judge.target)
    return Rating(
        name,
        gain=gain,
        ci95=(0.0, 0.0) if is_baseline else (low, high),
        win_rate=won.mean,
        win_rate_ci95=won.rate_interval(),
        par=Moments.of(pars).mean,
        weight_of_wins=weight,
        by_game=by_game,
        labels=[game.label for game in played],
        choices=choices,
        moves=[move for own in moves for move in own],
        judge=judge.name,
        baseline=judge.target,
        seed=seed,
        sha256=(result.sha256 if result else {}) | input_hashes([judge.name], [judge]),
        result=result,
        opponents=opponents,
        hinted=hinted,
        margin=margin,
    )


def _is_duplicate(played: Sequence[RatedGame]) -> bool:
    """Whether the games are of one table size, and the rated player had every seat of each deal equally often."""
    seats = collections.Counter((rated.game.seed, seat) for rated in played for seat in rated.seats)
    sizes, deals = {rated.game.rules.players for rated in played}, {seed for seed, _ in seats}
    return len(set(seats.values())) == 1 and sizes == {len(seats) / len(deals)}


@dataclass(frozen=True)
class Rating(Tested):
    """What `rate` returns."""

    name: str
    gain: float
    """The player's win rate less the baseline's in the same seat, from -1 to 1, as estimated from the moves."""
    ci95: Interval
    """Its 95% interval over the games. It does not cover an error in the judge's model."""
    win_rate: float
    """The share of these games that the player really won."""
    win_rate_ci95: Interval
    par: float
    """An even share of the games that had a winner."""
    weight_of_wins: float
    """`gain` mixes the mean of `by_game` with `win_rate - par`. This is the weight of the second, from 0 to 1."""
    by_game: list[float] = field(repr=False)
    """What the moves of each game gained."""
    labels: list[str] = field(repr=False)
    """Each game's file, or its number."""
    choices: int
    """The moves that were not forced."""
    moves: list[RatedMove] = field(repr=False)
    """Those of them that the baseline would not have made. Any other gains exactly 0."""
    judge: str
    baseline: str
    """The network under the judge."""
    seed: int
    sha256: dict[str, str]
    result: Result | None = field(repr=False, compare=False)
    """The evaluation in which an agent played these games. Saved games have none."""
    opponents: dict[str, str | None]
    """Each opponent's name, and the agent that the judge modelled it as. None is for one that it cannot model."""
    hinted: int
    """The choices that had a hint. They are not judged, and `gain` charges them as the mean of the others."""
    margin: float | None

    @property
    def games(self) -> int:
        return len(self.by_game)

    @property
    def all_cut_off(self) -> bool:
        return self.par == 0

    @property
    def costliest(self) -> list[RatedMove]:
        """The moves that gave something up, costliest first."""
        return sorted((move for move in self.moves if move.gain < 0), key=lambda move: move.gain)

    @property
    def kept(self) -> list[tuple[Game, list[str]]]:
        """The games that an agent played for this, each with the name in every seat."""
        return self.result.kept if self.result else []

    @property
    def holds_against(self) -> str:
        """The opponents that the gain is against, in words."""
        modelled = sorted({model for model in self.opponents.values() if model})
        if unknown := [name for name, model in self.opponents.items() if not model]:
            modelled.append(
                f"stand-ins for those whom the judge cannot model ({', '.join(unknown)}): {self.baseline}, heuristic "
                "or random, whichever fits their moves best"
            )
        return " and ".join(modelled)

    @property
    def verdict(self) -> str:
        """Whether the gain over the baseline is real."""
        if not self.moves:
            return self.with_decision(f"At every choice, {self.name} made the move of {self.baseline}.")
        return self.with_decision(reports.verdict(self.name, f"{self.baseline} in the same seat", self.gain, self.ci95))

    def as_dict(self) -> Fields:
        result, costliest = self.result, self.costliest[:_MOVES_IN_JSON]
        return {
            **pick(self, "name", "gain", "ci95", "games", "win_rate", "win_rate_ci95", "par", "choices", "judge"),
            **pick(self, "baseline", "seed", "weight_of_wins"),
            "on_illegal": result and result.on_illegal,
            "illegal": result and result.standings[0].illegal,
            "identity": result and result.standings[0].identity,
            **pick(self, "opponents", "holds_against", "hinted", "verdict"),
            **self.test_fields(),
            "rules": result and asdict(result.rules),
            "costliest": [move._asdict() | {"game": self.labels[move.game]} for move in costliest],
            "by_game": dict(zip(self.labels, self.by_game, strict=True)),
            **reports.provenance(self.sha256),
        }

    def rows(self) -> list[Fields]:
        figures = self.as_dict()
        row = {"name": self.name} | with_interval("gain", self.gain, self.ci95)
        row |= with_interval("win_rate", self.win_rate, self.win_rate_ci95)
        row |= {key: figures[key] for key in ("par", "games", "choices", "illegal", "judge", "baseline", "seed")}
        row |= asdict(self.result.rules) if self.result else {}
        row |= {"sha256": self.sha256.get(self.name)} | reports.version_columns()
        return [row | {key: figures[key] for key in ("identity", "hinted", "holds_against")} | self.test_fields()]

    def blocks(self) -> list[Block]:
        def named(action: int | None) -> str:
            return "an illegal answer" if action is None else action_name(action)

        rows = [
            [f"Points a game beside {self.baseline}", reports.points(self.gain, self.ci95)],
            [f"Games really won, where par is {self.par:.1%}", reports.percent(self.win_rate, self.win_rate_ci95)],
            [f"Choices unlike {self.baseline}'s", f"{len(self.moves):,} of {self.choices:,}"],
        ]
        heading = f"{self.name}, in {f'{self.games:,} games that were saved' if self.games > 1 else 'one saved game'}"
        if self.result:
            table, (own, opponent) = reports.table_in_words(self.result.rules), self.result.standings
            heading = f"{table}: {self.games:,} games of {self.name} against {opponent.name}, seed {self.seed}"
            if illegal := reports.ILLEGAL_HEADINGS.get(self.result.on_illegal):
                rows.append([illegal, reports.out_of(own.illegal, own.decisions)])
        if self.hinted:
            rows.append(["Choices with a hint, charged as the mean of the others", f"{self.hinted:,}"])
        mixed = f", with a weight of {self.weight_of_wins:.0%} on the games won" * (self.weight_of_wins >= 0.005)
        moves = [
            [self.labels[game], str(number), named(action), named(baseline), f"{-100 * gain:.1f}"]
            for game, number, action, baseline, gain in self.costliest[:_MOVES_PRINTED]
        ]
        return [
            f"{heading}. Intervals are 95%.",
            Grid(["", self.name], rows),
            *([Grid(["Costliest moves", "Move", "Played", self.baseline, "Points lost"], moves)] if moves else []),
            self.verdict,
            f"That is estimated from the moves{mixed}, and holds against {self.holds_against}. It rests on the "
            f"judge, {self.judge}, and the interval does not cover an error there.",
        ]
