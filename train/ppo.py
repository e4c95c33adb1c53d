"""Train an agent by self-play PPO. `python train/ppo.py --help` lists the settings."""

import os
import sys
from collections.abc import Sequence

if __name__ == "__main__":
    sys.path.pop(0)  # this folder: its modules must not stand in for libraries of the same name
    try:
        from chupate.cli import main
    except ModuleNotFoundError:
        sys.exit("Chúpate Dos is not installed in this Python. Run `make train`, or `pip install -e .` first.")
    sys.exit(main(["train", *sys.argv[1:]]))

import torch
from stable_baselines3.common.callbacks import BaseCallback

from chupate.agents import Agent, load_agent
from chupate.agents.loading import NetworkClass
from chupate.support.checks import quoted
from chupate.train import saving
from chupate.train.folder import open_run
from chupate.train.keeper import Keeper, Watcher, stop_on_signals, tensorboard_logger
from chupate.train.learner import SelfPlayPPO
from chupate.train.pool import Pool, load_opponents
from chupate.train.settings import Settings
from chupate.train.start import first_network, settings_for


def train(
    settings: Settings | None = None,
    *,
    resume: str | os.PathLike[str] | None = None,
    network: NetworkClass | None = None,
    callbacks: BaseCallback | Sequence[BaseCallback] = (),
    progress: Watcher | None = None,
) -> Agent:
    """Train, write the run folder, and return the agent, which is named after that folder.

    `resume` carries on the run in a folder. `network` is one's own class, and `callbacks` are SB3's. Ctrl-C or
    SIGTERM saves the run, and then raises KeyboardInterrupt.
    """
    # Settings. Whatever can be refused is refused before a folder is made.
    settings = settings_for(settings, resume)
    opponents = load_opponents(settings, network)

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        module = first_network(settings, network, resume is not None)

        with open_run(settings, resume is not None) as folder, tensorboard_logger(folder) as logger:
            # The model, with its tables and whoever else sits at them.
            model = SelfPlayPPO(settings, module, Pool(settings, opponents, folder, network))
            model.set_logger(logger)
            rows = saving.restore(model, folder) if folder.state.exists() else []

            # Learn. Between rollouts, and at the end, the keeper measures and saves.
            own = [callbacks] if isinstance(callbacks, BaseCallback) else callbacks
            with stop_on_signals(model):
                model.learn_to_budget([Keeper(folder, rows, progress), *own])

    if model.stopping:
        raise KeyboardInterrupt(f"The run is saved. Carry on with --resume {quoted(folder.path)}")
    return load_agent(folder.path, settings.seed, network=network)
