"""The tuning of examples/baselines.toml: four runs for each variant, on a seed and deals that its table does not use.

python benchmarks/baselines.py

Run it from the checkout's root. It takes about 25 minutes of one core, uses them all, and carries on after a stop.
"""

import tomllib
from pathlib import Path

from chupate.train import sweep

BASELINES = tomllib.loads(Path("examples/baselines.toml").read_text())
RATES = [0.003, 0.01]
SECOND_SETTING = {
    "PPO": ("entropy", [0.1, 0.2]),
    "Magnet": ("algorithm_kwargs.magnet", [0.1, 0.5]),
    "R-NaD": ("algorithm_kwargs.eta", [0.05, 0.2]),
    "DMC": ("algorithm_kwargs.epsilon", [0.1, 0.3]),
    "NFSP": ("algorithm_kwargs.eta", [0.1, 0.5]),
}

if __name__ == "__main__":
    for name, variant in BASELINES["variants"].items():
        setting, values = SECOND_SETTING[variant.get("label", name)]
        kept = {key: value for key, value in variant.items() if key not in ("learning_rate", setting.partition(".")[0])}
        plan = {"seeds": [101], "eval_seed": 101, "games": 100 if "deck" in kept else 40_000, "variants": {name: kept}}
        plan |= {"settings": BASELINES["settings"], "grid": {"learning_rate": RATES, setting: values}}
        for run in sweep(plan, f"runs/baselines/{name}").runs:
            print(f"{run['setting']}: {run.get('exploitability', run['win_rate']):.4f}", flush=True)
