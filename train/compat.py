"""What earlier releases named or stored differently."""

from typing import Any

from ..support.lazy import lazy_exports
from ..support.moved import moved_modules
from .settings import DEFAULTS_WITHOUT_AND_WITH_INIT, Settings

moved_modules("chupate.train", base="sb3.base", batches="rollouts.batches", policy="sb3.policy", vec_env="sb3.vec_env")

once_in_ppo = lazy_exports("chupate.train", train=".run")
"""The `__getattr__` of ppo.py, where version 1.0 had `train`."""

FACTS_THAT_OLD_STATES_LACK: dict[str, Any] = {
    "algorithm": None,
    "optimizer": "adam",
    "assigned": {},
    "own": {},
    "others": [],
    "updates": [],
}


def with_defaults_of(saved: Settings, asked: Settings) -> Settings:
    """Settings for a run that exists. Version 1.0 had no gentler defaults with `init`, and its runs keep theirs."""
    kept = {name: getattr(saved, name) for name in asked.following_init()}
    return asked.changed({name: its for name, its in kept.items() if its in DEFAULTS_WITHOUT_AND_WITH_INIT[name]})


def upgraded_metrics(rows: list[dict[str, float]]) -> list[dict[str, float]]:
    """Up to version 1.1 every run's agent was greedy, and that exploitability had no column of its own."""
    agents = "eval/exploitability"
    for row in rows:
        if agents in row:
            row.setdefault(f"{agents}_greedy", row[agents])
    return rows


def inputs_of_old_run(result: dict[str, Any], agents: dict[str, str]) -> dict[str, Any]:
    """In version 1.0 a run had no inputs.json, and a sweep noted the agents' hashes in the run's result."""
    return {"agents": result.get("teachers", agents), "code": {}}
