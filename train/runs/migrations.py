"""What earlier releases stored differently."""

from typing import Any

from ..settings import DEFAULTS_WITHOUT_AND_WITH_INIT, Settings

FACTS_THAT_OLD_STATES_LACK: dict[str, Any] = {
    "algorithm": None,
    "optimizer": "adam",
    "assigned": {},
    "own": {},
    "others": [],
    "updates": [],
    "callbacks": [],
    "n_updates": 0,
}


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


def inputs_of_old_run(result: dict[str, Any], agents: dict[str, str]) -> dict[str, Any]:
    """In version 1.0 a run had no inputs.json, and a sweep noted the agents' hashes in the run's result."""
    return {"agents": result.get("teachers", agents), "code": {}}
