"""Results as sentences, and as the objects and rows that JSON and CSV hold."""

import json
from dataclasses import asdict, fields
from typing import Any

from ..envs.rules import Rules
from ..support.versions import versions
from .evaluation import Result
from .stats import Interval

FORMAT_VERSION = 1


def as_json(report: dict[str, Any]) -> str:
    return json.dumps(report, indent=1) + "\n"


def provenance(sha256: dict[str, str]) -> dict[str, Any]:
    """What a repeat needs besides the arguments."""
    return {"format_version": FORMAT_VERSION, "sha256": sha256, "versions": versions()}


def percent(rate: float, interval: Interval) -> str:
    return f"{rate:.1%} ({interval[0]:.1%} to {interval[1]:.1%})"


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


def verdict(result: Result) -> str:
    """Whether the first agent's difference from an even share is real."""
    first = result.standings[0]
    if result.cut_off == result.games:
        return "Every game was cut off, so nobody won any. Raise --max-steps."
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
        "and the 95% interval leaves that out."
    )


def result_report(result: Result) -> dict[str, Any]:
    return {
        "games": result.games,
        "win_rate": result.win_rate,
        "ci95": result.ci95,
        "par": result.par,
        "even_share": result.even_share,
        "verdict": verdict(result),
        "cut_off": result.cut_off,
        "matches": result.matches,
        "rules": asdict(result.rules),
        "seed": result.seed,
        "agents": [asdict(standing) for standing in result.standings],
        **provenance(result.sha256),
    }


def with_interval(name: str, value: float | None, interval: Interval | None) -> dict[str, float | None]:
    low, high = interval or (None, None)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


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
        rows.append(row | about | {"format_version": FORMAT_VERSION, "even_share": result.even_share})
    return rows
