"""What earlier releases stored differently."""

from pathlib import Path

from ...support.files import read_toml
from ..settings import FINE_TUNING, TUNED, Settings


def is_of_version_1(sweep: Path) -> bool:
    """Whether a sweep's folder has runs from before SOAP was the default."""
    return any(read_toml(file).get("format_version") == 1 for file in sweep.glob("*/seed-*/settings.toml"))


def with_defaults_of_version_1(asked: Settings, point: Path) -> Settings:
    """Settings for one point of such a sweep, so that all its runs compare. Version 1.0 had no `FINE_TUNING`."""
    stored = sorted(point.glob("seed-*/settings.toml"))
    then = Settings.from_toml(stored[0]) if stored else asked.changed({"optimizer": "adam"})
    now = asked.changed({"optimizer": "adam"} | asked.chosen())
    differing = {name: getattr(then, name) for name in TUNED if getattr(then, name) != getattr(now, name)}
    defaults = {name: value for name, value in differing.items() if value in (TUNED[name][1], FINE_TUNING.get(name))}
    return now.changed(defaults | asked.chosen())


def upgraded_metrics(rows: list[dict[str, float]]) -> list[dict[str, float]]:
    """Up to version 1.1 every run's agent was greedy, and that exploitability had no column of its own."""
    for row in rows:
        if "eval/exploitability" in row:
            row.setdefault("eval/exploitability_greedy", row["eval/exploitability"])
    return rows
