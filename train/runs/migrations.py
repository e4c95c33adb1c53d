"""What earlier releases stored differently."""

from ..settings import DEFAULTS_WITHOUT_AND_WITH_INIT, Settings


def with_defaults_of(saved: Settings, asked: Settings) -> Settings:
    """Settings for a run that exists. Version 1.0 had no gentler defaults with `init`, and its runs keep theirs."""
    defaults = DEFAULTS_WITHOUT_AND_WITH_INIT
    kept = {name: getattr(saved, name) for name in defaults.keys() - asked.model_fields_set}
    return asked.changed({name: value for name, value in kept.items() if value in defaults[name]})


def upgraded_metrics(rows: list[dict[str, float]]) -> list[dict[str, float]]:
    """Up to version 1.1 every run's agent was greedy, and that exploitability had no column of its own."""
    for row in rows:
        if "eval/exploitability" in row:
            row.setdefault("eval/exploitability_greedy", row["eval/exploitability"])
    return rows
