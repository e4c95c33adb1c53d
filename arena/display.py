"""Each kind of result as tables and paragraphs, the same in a terminal, a notebook, Markdown and LaTeX."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..envs.core.cards import action_name
from ..support.formats import Block, Grid, blocks_of
from .reports import (
    comparison_verdict,
    estimate,
    opponents_in_words,
    par_in_words,
    percent,
    points,
    rating_verdict,
    result_verdict,
    table_in_words,
)
from .results import Comparison, Decision, ExactTournament, Exploitability, Rating, Result, Review, Standing, Tournament
from .style import HABITS

COSTLIEST = 3  # the mistakes that a review picks out
COSTLIEST_RATED = 5
_ILLEGAL = {"random": "Illegal answers (a random move instead)", "forfeit": "Illegal answers (the game forfeited)"}


def _illegal_rate(illegal: int, decisions: int) -> str:
    return f"{illegal:,} of {decisions:,} ({illegal / max(decisions, 1):.1%})"


@blocks_of.register
def result_blocks(result: Result) -> list[Block]:
    standings = result.standings

    def row(label: str, cell: Callable[[Standing], str]) -> list[str]:
        return [label, *map(cell, standings)]

    def share(times: int, chances: int) -> str:
        return f"{times / chances:.1%} of {chances:,}" if chances else "no opportunity"

    rows = [row("Games won", lambda each: percent(each.win_rate, each.ci95))]
    for seat in range(result.rules.players):
        label = f"  {seat} seat{'s' * (seat > 1)} after the mano" if seat else "  as the mano"
        rows.append([label, *(percent(each.by_position[seat], each.by_position_ci95[seat]) for each in standings)])
    if result.matches:
        rows.append(row("Matches won", lambda each: percent(each.match_rate or 0, each.match_ci95)))
    rows.append(row("Win reward", lambda each: estimate(each.reward, each.reward_ci95, "+.3f")))
    rows.append(row("Glasses a game", lambda each: estimate(each.glasses, each.glasses_ci95, ".2f")))
    rows.append(row("Drinks reward", lambda each: estimate(each.drinks_reward, each.drinks_reward_ci95, ".2f")))
    if result.on_illegal in _ILLEGAL:
        rows.append(row(_ILLEGAL[result.on_illegal], lambda each: _illegal_rate(each.illegal, each.decisions)))

    seen = [habit for habit in HABITS if any(each.style[habit]["chances"] for each in standings)]
    habits = [[HABITS[habit], *(share(**each.style[habit]) for each in standings)] for habit in seen]
    matches = f" in {result.matches:,} matches" if result.matches else ""
    games = f"{result.games:,} games{matches}, {result.cut_off:,} cut off{', in a fixed order' * result.fixed_order}"
    return [
        f"{table_in_words(result.rules)}: {games}, seed {result.seed}.",
        f"{par_in_words(result.par, result.even_share)} Figures are for one seat, with 95% intervals.",
        Grid(["", *result.labels], rows),
        *([Grid(["Habit (share of opportunities)", *result.labels], habits)] if habits else []),
        result_verdict(result),
    ]


@blocks_of.register
def comparison_blocks(found: Comparison) -> list[Block]:
    result, (a, b) = found.a, found.labels
    standings = found.a.standings[0], found.b.standings[0]
    wins = [percent(each.win_rate, each.ci95) for each in standings]
    drinks = [estimate(each.drinks_reward, each.drinks_reward_ci95, "+.3f") for each in standings]
    rows = [
        ["Games won", *wins, f"{points(found.difference, found.ci95)} points"],
        ["Drinks reward", *drinks, estimate(found.drinks_difference, found.drinks_ci95, "+.3f")],
    ]
    if result.on_illegal in _ILLEGAL:
        rows.append(
            [_ILLEGAL[result.on_illegal], *(_illegal_rate(each.illegal, each.decisions) for each in standings), ""]
        )
    note = f"The difference is {a} minus {b}. Intervals are 95%."
    if found.a.cut_off or found.b.cut_off:
        rows.append(["Games cut off", f"{found.a.cut_off:,}", f"{found.b.cut_off:,}", ""])
        note += " Nobody wins a cut-off game, so an agent can also fall behind by finishing fewer."
    against = ", ".join(each.name for each in result.standings[1:])
    return [
        f"{table_in_words(result.rules)}: {result.games:,} games each against {against}, on the same deals, "
        f"seed {result.seed}.",
        note,
        Grid(["", a, b, "Difference"], rows),
        comparison_verdict(found),
    ]


@blocks_of.register
def tournament_blocks(played: Tournament, fits: Callable[[Grid], bool] = lambda _: True) -> list[Block]:
    """The ratings and the cross table are one table if that `fits`, and else two."""
    blocks: list[Block] = [f"{table_in_words(played.rules)}: {played.games:,} games a pairing, seed {played.seed}."]
    if played.cut_off:
        finished = played.total_games - played.cut_off
        ratings_rest = f"The ratings rest on the other {finished:,}." if finished else "Raise --max-steps."
        blocks.append(f"{played.cut_off:,} of all {played.total_games:,} games were cut off. {ratings_rest}")
    if played.on_illegal in _ILLEGAL and played.illegal is not None and played.decisions is not None:
        counts = zip(played.labels, map(_illegal_rate, played.illegal, played.decisions), strict=True)
        blocks.append(f"{_ILLEGAL[played.on_illegal]}: {'; '.join(f'{label}, {rate}' for label, rate in counts)}.")
    par = par_in_words(1 / played.rules.players, np.nanmin(played.even_shares), np.nanmax(played.even_shares))
    blocks.append(f"Each row's rating, and its win rate (%) against the column's agent. {par}")

    order, labels, ratings, rates = played.ranking, played.labels, [], []
    ranks = [str(rank + 1) for rank in range(len(order))]
    for rank, one in zip(ranks, order, strict=True):
        rating = estimate(played.ratings[one], tuple(played.ratings_ci95[one]), "+.0f")
        ratings.append([f"{rank}. {labels[one]}", rating])
        rates.append(["" if one == other else f"{100 * played.win_rates[one, other]:.1f}" for other in order])
    headings = ["Agent", "Elo (95% interval)"]
    whole = Grid(headings + ranks, [a + b for a, b in zip(ratings, rates, strict=True)])
    if fits(whole):
        return [*blocks, whole]
    numbered = [[f"{rank}.", *row] for rank, row in zip(ranks, rates, strict=True)]
    return [*blocks, Grid(headings, ratings), Grid(["", *ranks], numbered)]


@blocks_of.register
def exact_tournament_blocks(found: ExactTournament) -> list[Block]:
    rows = [
        [f"{place}. {name}", *(f"{each:+.4f}" for each in found.payoffs[place - 1])]
        for place, name in enumerate(found.names, 1)
    ]
    fixed = ", ".join(name for name, is_fixed in zip(found.names, found.fixed_choices, strict=True) if is_fixed)
    caveat = f"With no probabilities, these are measured by the choice that they repeated in each state: {fixed}."
    return [
        f"{table_in_words(found.rules)}: each row's exact mean reward against the column's agent.",
        Grid(["Agent", *(str(place + 1) for place in range(len(rows)))], rows),
        *[caveat] * bool(fixed),
    ]


@blocks_of.register
def exploitability_blocks(found: Exploitability) -> list[Block]:
    mano, other = found.by_seat
    return [
        f"The exploitability of {found.agent} ({table_in_words(found.rules)}) is {found.value:.6f}.",
        Grid(
            ["A best response", "Mean reward"],
            [["As the mano", f"{mano:+.6f}"], ["As the other seat", f"{other:+.6f}"]],
        ),
        "The agent offers no probabilities, so this measures the choice that it repeated in each state."
        if found.fixed_choices
        else "That is exact, from the agent's own probabilities.",
    ]


@blocks_of.register
def rating_blocks(found: Rating) -> list[Block]:
    def named(action: int | None) -> str:
        return "an illegal answer" if action is None else action_name(action)

    games = f"{found.games:,} game{'s' * (found.games > 1)}"
    heading = f"{found.name}, in {games} that were saved." if found.games > 1 else f"{found.name}, in one saved game."
    if found.result:
        against = found.result.standings[1].name
        heading = f"{table_in_words(found.result.rules)}: {games} of {found.name} against {against}, seed {found.seed}."
    rows = [
        [f"Points a game beside {found.baseline}", points(found.gain, found.ci95)],
        [f"Games really won, where par is {found.par:.1%}", percent(found.win_rate, found.win_rate_ci95)],
        [f"Choices unlike {found.baseline}'s", f"{len(found.moves):,} of {found.choices:,}"],
    ]
    if found.result and found.result.on_illegal in _ILLEGAL:
        own = found.result.standings[0]
        rows.append([_ILLEGAL[found.result.on_illegal], _illegal_rate(own.illegal, own.decisions)])
    if found.hinted:
        rows.append(["Choices with a hint, charged as the mean of the others", f"{found.hinted:,}"])
    mixed = f", with a weight of {found.weight_of_wins:.0%} on the games won" * (found.weight_of_wins >= 0.005)
    costliest = [
        [found.labels[game], str(number), named(action), named(baseline), f"{-100 * gain:.1f}"]
        for game, number, action, baseline, gain in found.costliest[:COSTLIEST_RATED]
    ]
    return [
        f"{heading} Intervals are 95%.",
        Grid(["", found.name], rows),
        *([Grid(["Costliest moves", "Move", "Played", found.baseline, "Points lost"], costliest)] if costliest else []),
        rating_verdict(found),
        f"That is estimated from the moves{mixed}, and holds against {opponents_in_words(found)}. It rests on the "
        f"judge, {found.judge}, and the interval does not cover an error there.",
    ]


@blocks_of.register
def review_blocks(found: Review, heading: str = "") -> list[Block]:
    blocks = _decision_blocks(found) if found.decisions else ["It has made no move that was not forced."]
    heading = heading or f"Seat {found.seat}. The chances are of winning, from what it knew."
    return [heading, *blocks, *(_advice_blocks(found.advice) if found.advice else [])]


def _decision_blocks(found: Review) -> list[Block]:
    rows = [
        [
            str(each.number),
            *_action_cells(each, each.action),
            *_action_cells(each, each.best),
            f"{100 * each.cost:.1f}" if each.cost else "",
            "mistake" if each.mistake else "within the noise" if each.cost else "",
        ]
        for each in found.decisions
    ]
    table = Grid(["Move", "Played", "Chance", "Best", "Chance", "Cost", ""], rows)
    if not found.mistakes:
        return [table, "No move was clearly a mistake."]
    costliest = [
        f"  Move {each.number}: {action_name(each.action)} in place of {action_name(each.best)}, "
        f"{100 * each.cost:.1f} points."
        for each in found.mistakes[:COSTLIEST]
    ]
    mistakes = f"{len(found.mistakes)} mistake{'s' * (len(found.mistakes) > 1)}"
    total = f"In all, {mistakes} in {len(found.decisions)} choices cost {100 * found.total:.1f} points."
    return [table, "The costliest moves:", *costliest, total]


def _advice_blocks(advice: Decision) -> list[Block]:
    def judged(action: int) -> str:
        if action == advice.best:
            return "best"
        return "worse" if replace(advice, action=action).mistake else "within the noise"

    rows = [[*_action_cells(advice, action), judged(action)] for action in advice.values]
    return [Grid(["Next move", "Chance", ""], rows), f"Advice: {action_name(advice.best)}."]


def _action_cells(decision: Decision, action: int) -> list[str]:
    return [action_name(action), f"{decision.values[action]:.1%}"]
