"""Results as sentences, and as the objects and rows that JSON and CSV hold."""

import functools
import itertools
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..envs.rules import Rules
from ..support.versions import versions
from .results import Comparison, Exploitability, Rating, Result, Tournament
from .runner.identity import distinct
from .stats import Interval

FORMAT_VERSION = 1
_MOVES_LISTED = 20
_ABOUT_ANSWERS = "illegal", "decisions", "identity"
_ALL_CUT_OFF = "Every game was cut off, so nobody won any. Raise --max-steps."


@functools.singledispatch
def report_of(result: object) -> dict[str, Any]:
    """The object that a result's JSON file holds."""
    raise NotImplementedError


@functools.singledispatch
def rows_of(result: object) -> list[dict[str, Any]]:
    """The rows of a result's CSV file."""
    raise NotImplementedError


def provenance(sha256: dict[str, str]) -> dict[str, Any]:
    """What a repeat needs besides the arguments."""
    return {"format_version": FORMAT_VERSION, "sha256": sha256, "versions": versions()}


def estimate(value: float, interval: Interval | None, spec: str) -> str:
    """A figure and its interval, if it has one, each in a format such as "+.2f"."""
    return f"{value:{spec}}" + (f" ({interval[0]:{spec}} to {interval[1]:{spec}})" if interval else "")


def percent(rate: float, interval: Interval | None) -> str:
    return estimate(rate, interval, ".1%")


def points(difference: float, interval: Interval | None) -> str:
    """A difference of two rates, in percentage points."""
    return estimate(100 * difference, interval and (100 * interval[0], 100 * interval[1]), "+.2f")


def table_in_words(rules: Rules) -> str:
    """The number of players, and every rule that is not at its default."""
    unusual = [field.name for field in fields(rules)[1:] if getattr(rules, field.name) != field.default]
    options = [name if getattr(rules, name) is True else f"{name} {getattr(rules, name)}" for name in unusual]
    return ", ".join([f"{rules.players} players", *options])


def par_in_words(par: float, *even_shares: float) -> str:
    """The sentence that says what to compare win rates with, given the even share of each set of games."""
    low, high = f"{min(even_shares):.1%}", f"{max(even_shares):.1%}"
    if low == f"{par:.1%}":
        return f"Par is {low}."
    return f"Nobody wins a cut-off game, so an even share is {low if low == high else f'{low} to {high}, by pairing'}."


def result_verdict(result: Result) -> str:
    """Whether the first agent's difference from an even share is real."""
    first = result.standings[0]
    if result.cut_off == result.games:
        return _ALL_CUT_OFF
    name, rate, (low, high), even = result.labels[0], first.win_rate, first.ci95, result.even_share
    if first.match_rate is not None and first.match_ci95:
        name, rate, (low, high), even = f"in matches, {name}", first.match_rate, first.match_ci95, result.par
    mark = "par" if even > result.par - 0.0005 else f"an even share of the finished games ({even:.1%})"
    if low <= even <= high:
        return (
            f"No real difference shows: {name} is between {100 * (even - low):.1f} points below {mark} "
            f"and {100 * (high - even):.1f} above. More games would narrow that."
        )
    side = "above" if low > even else "below"
    return (
        f"The difference is real: {name} is {100 * abs(rate - even):.1f} points {side} {mark}, "
        f"and the whole 95% interval is {side} it."
    )


def comparison_verdict(found: Comparison) -> str:
    """Which of the two does better, in wins and then in the drinks reward."""
    (a, b), ours, theirs = found.labels, found.a.per_deal, found.b.per_deal
    if found.a.cut_off == found.b.cut_off == found.a.games:
        return _ALL_CUT_OFF
    if ours and theirs and all(map(np.array_equal, ours, theirs)):
        return f"No difference shows: {a} and {b} had the same wins and drinks on every deal."

    def ahead(interval: Interval) -> tuple[str, str] | None:
        return (a, b) if interval[0] > 0 else (b, a) if interval[1] < 0 else None

    if order := ahead(found.ci95):
        wins = (
            f"The difference is real: {order[0]} wins more than {order[1]}, by {100 * abs(found.difference):.2f} "
            "points, and the 95% interval leaves out zero."
        )
    else:
        wins = (
            f"No real difference shows in wins: {a} is between {100 * abs(found.ci95[0]):.2f} points behind {b} "
            f"and {100 * found.ci95[1]:.2f} ahead. More games would narrow that."
        )
    if order := ahead(found.drinks_ci95):
        return (
            f"{wins} In the drinks reward, {order[0]} is better by {abs(found.drinks_difference):.3f} glasses a game."
        )
    return f"{wins} In the drinks reward, no real difference shows."


def rating_verdict(found: Rating) -> str:
    """Whether the gain over the baseline is real."""
    low, high = (100 * end for end in found.ci95)
    if not found.moves:
        return f"At every choice, {found.name} made the move of {found.baseline}."
    if low <= 0 <= high:
        return (
            f"No real difference shows: {found.name} is between {-low:.1f} points a game behind {found.baseline} "
            f"and {high:.1f} ahead. More games would narrow that."
        )
    change = f"gains {100 * found.gain:.1f}" if low > 0 else f"gives up {-100 * found.gain:.1f}"
    return f"The difference is real: {found.name} {change} points a game, beside {found.baseline} in the same seat."


def opponents_in_words(found: Rating) -> str:
    """Against whom a rating holds."""
    modelled = sorted({model for model in found.opponents.values() if model})
    unknown = ", ".join(name for name, model in found.opponents.items() if not model)
    stand_ins = (
        f"stand-ins for those whom the judge cannot model ({unknown}): {found.baseline}, heuristic or random, "
        "whichever fits their moves best"
    )
    return " and ".join([*modelled, *[stand_ins] * (None in found.opponents.values())])


@report_of.register
def result_report(result: Result) -> dict[str, Any]:
    return {
        "games": result.games,
        "win_rate": result.win_rate,
        "ci95": result.ci95,
        "reward": result.reward,
        "reward_ci95": result.reward_ci95,
        "par": result.par,
        "even_share": result.even_share,
        "verdict": result_verdict(result),
        "cut_off": result.cut_off,
        "matches": result.matches,
        "rules": asdict(result.rules),
        "seed": result.seed,
        "on_illegal": result.on_illegal,
        "fixed_order": result.fixed_order,
        "agents": [asdict(standing) for standing in result.standings],
        **provenance(result.sha256),
    }


def with_interval(name: str, value: float | None, interval: Interval | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


@rows_of.register
def result_rows(result: Result) -> list[dict[str, Any]]:
    """One row for each agent."""
    report, rows = result_report(result), []
    for label, standing in zip(result.labels, result.standings, strict=True):
        row: dict[str, Any] = {"agent": label, **with_interval("win_rate", standing.win_rate, standing.ci95)}
        row |= {key: report[key] for key in ("par", "games", "cut_off", "matches", "seed")} | report["rules"]
        row |= with_interval("glasses", standing.glasses, standing.glasses_ci95)
        row |= with_interval("drinks_reward", standing.drinks_reward, standing.drinks_reward_ci95)
        row |= with_interval("match_rate", standing.match_rate, standing.match_ci95)
        for position, rate in enumerate(standing.by_position):
            row |= with_interval(f"position_{position}", rate, standing.by_position_ci95[position])
        row |= {f"{habit}_{what}": count for habit, counts in standing.style.items() for what, count in counts.items()}
        sha256 = result.sha256.get(label, result.sha256.get(standing.name))
        about = {"sha256": sha256, "chupate_dos": report["versions"]["chupate-dos"]}
        about |= {"format_version": FORMAT_VERSION, "even_share": result.even_share, "on_illegal": result.on_illegal}
        about |= with_interval("reward", standing.reward, standing.reward_ci95) | {"fixed_order": result.fixed_order}
        rows.append(row | about | {name: getattr(standing, name) for name in _ABOUT_ANSWERS})
    return rows


@report_of.register
def comparison_report(found: Comparison) -> dict[str, Any]:
    return {
        **{name: getattr(found, name) for name in ("difference", "ci95", "drinks_difference", "drinks_ci95")},
        "verdict": comparison_verdict(found),
        "games": found.a.games,
        "rules": asdict(found.a.rules),
        "seed": found.a.seed,
        "on_illegal": found.a.on_illegal,
        "fixed_order": found.a.fixed_order,
        "against": [each.name for each in found.a.standings[1:]],
        "a": {**asdict(found.a.standings[0]), "cut_off": found.a.cut_off},
        "b": {**asdict(found.b.standings[0]), "cut_off": found.b.cut_off},
        **provenance(found.a.sha256 | found.b.sha256),
    }


@rows_of.register
def comparison_rows(found: Comparison) -> list[dict[str, Any]]:
    report = comparison_report(found)
    row: dict[str, Any] = {"a": found.labels[0], "b": found.labels[1], "against": ", ".join(report["against"])}
    row |= with_interval("difference", found.difference, found.ci95)
    row |= with_interval("drinks_difference", found.drinks_difference, found.drinks_ci95)
    for side in "ab":
        own = report[side]
        row |= with_interval(f"{side}_win_rate", own["win_rate"], own["ci95"])
        row |= with_interval(f"{side}_drinks_reward", own["drinks_reward"], own["drinks_reward_ci95"])
        row |= {f"{side}_cut_off": own["cut_off"], f"{side}_sha256": report["sha256"].get(own["name"])}
    about = {"chupate_dos": report["versions"]["chupate-dos"], "format_version": FORMAT_VERSION}
    about |= {f"{side}_{name}": report[side][name] for side in "ab" for name in _ABOUT_ANSWERS}
    return [row | {"games": report["games"], "seed": report["seed"]} | report["rules"] | about]


@report_of.register
def exploitability_report(found: Exploitability) -> dict[str, Any]:
    about = {"agent": found.agent, "rules": asdict(found.rules)}
    return {"exploitability": found.value, **about, "by_seat": found.by_seat, "fixed_choices": found.fixed_choices}


@report_of.register
def tournament_report(played: Tournament) -> dict[str, Any]:
    head = {"agents": played.names, "labels": played.labels, "rules": asdict(played.rules), "games": played.games}
    head |= {"seed": played.seed, "total_games": played.total_games, "cut_off": played.cut_off}
    head |= {"on_illegal": played.on_illegal, "identities": played.identities}
    arrays = {name: value for name, value in vars(played).items() if isinstance(value, np.ndarray)}
    arrays["even_shares"] = played.even_shares
    tables = {name: np.ma.masked_invalid(value).tolist() for name, value in arrays.items()}  # null on the diagonal
    return head | tables | provenance(played.sha256)


@rows_of.register
def tournament_rows(played: Tournament) -> list[dict[str, Any]]:
    """One row for each agent and opponent."""
    names, even_shares = distinct(played.names), played.even_shares
    return [
        {"agent": names[one], "opponent": names[other]}
        | with_interval("win_rate", played.win_rates[one, other], tuple(played.win_rates_ci95[one, other]))
        | with_interval("rating", played.ratings[one], tuple(played.ratings_ci95[one]))
        | {"games": played.games, "seed": played.seed, **asdict(played.rules)}
        | {"cut_off": played.cut_off_by_pairing[one, other], "even_share": even_shares[one, other]}
        for one, other in itertools.permutations(played.ranking, 2)
    ]


@report_of.register
def rating_report(found: Rating) -> dict[str, Any]:
    figures = "gain", "ci95", "games", "win_rate", "win_rate_ci95", "par", "choices", "judge", "baseline", "seed"
    return {
        "name": found.name,
        **{name: getattr(found, name) for name in figures},
        "weight_of_wins": found.weight_of_wins,
        "on_illegal": found.result and found.result.on_illegal,
        "illegal": found.result and found.result.standings[0].illegal,
        "identity": found.result and found.result.standings[0].identity,
        "opponents": found.opponents,
        "holds_against": opponents_in_words(found),
        "hinted": found.hinted,
        "verdict": rating_verdict(found),
        "rules": found.result and asdict(found.result.rules),
        "costliest": [move._asdict() | {"game": found.labels[move.game]} for move in found.costliest[:_MOVES_LISTED]],
        "by_game": dict(zip(found.labels, found.by_game, strict=True)),
        **provenance(found.sha256),
    }


@rows_of.register
def rating_rows(found: Rating) -> list[dict[str, Any]]:
    report = rating_report(found)
    row = {"name": found.name} | with_interval("gain", found.gain, found.ci95)
    row |= with_interval("win_rate", found.win_rate, found.win_rate_ci95)
    row |= {key: report[key] for key in ("par", "games", "choices", "illegal", "judge", "baseline", "seed")}
    about = {"chupate_dos": report["versions"]["chupate-dos"], "format_version": FORMAT_VERSION}
    about |= {"identity": report["identity"], "hinted": found.hinted, "holds_against": report["holds_against"]}
    return [row | (report["rules"] or {}) | {"sha256": found.sha256.get(found.name)} | about]
