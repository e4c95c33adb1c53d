"""Our NFSP beside OpenSpiel's, after 200,000 games on 8 cards, each on one core. The peer takes a quarter of an hour.

python benchmarks/nfsp.py [ours] [peer]
"""

import sys
import tempfile
import time

import pyspiel
import torch
from open_spiel.python import rl_environment
from open_spiel.python.pytorch import nfsp
from stable_baselines3.common.callbacks import ConvertCallback

import chupate.envs.openspiel  # noqa: F401 (it registers the game)
from chupate.agents.openspiel import from_openspiel
from chupate.arena import exploitability
from chupate.envs import Rules
from chupate.train import Settings, train

GAMES, RULES = 200_000, Rules(deck=8)
DECISIONS = 410_000  # a little under 200,000 games


def ours(seed: int) -> None:
    games, rows = [], []
    counter = ConvertCallback(lambda known, _: games.append(known["dones"].sum()) or True)
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(deck=8, steps=DECISIONS, seed=seed, threads=1, eval_every=10**9, eval_games=2, out=folder)
        agent = train(settings, algorithm="nfsp", callbacks=counter, progress=lambda _, row: rows.append(row))
    report(f"Ours, seed {seed}", agent, sum(games), rows[-1]["time/seconds"])


def peer() -> None:
    """The sizes of its example for Leduc poker, with Adam, and with the exploration fading over this budget."""
    game = pyspiel.load_game("chupate_dos(deck=8)")
    table = rl_environment.Environment(game, seed=0)
    options = {"optimizer_str": "adam", "rl_learning_rate": 0.001, "sl_learning_rate": 0.001}
    options |= {"replay_buffer_capacity": 200_000, "epsilon_start": 0.06, "epsilon_end": 0.001}
    options |= {"epsilon_decay_duration": GAMES // 2}
    size = table.observation_spec()["info_state"][0]
    agents = [nfsp.NFSP(seat, size, 57, [128], 200_000, 0.1, seed=seat, **options) for seat in range(2)]
    start = time.process_time()
    for _ in range(GAMES):
        step = table.reset()
        while not step.last():
            step = table.step([agents[step.observations["current_player"]].step(step).action])
        for agent in agents:
            agent.step(step)
    seconds = time.process_time() - start
    with agents[0].temp_mode_as(nfsp.MODE.AVERAGE_POLICY), agents[1].temp_mode_as(nfsp.MODE.AVERAGE_POLICY):
        report("OpenSpiel's", from_openspiel(game, agents), GAMES, seconds)


def report(name: str, agent: object, games: int, seconds: float) -> None:
    value = exploitability(agent, RULES).value
    print(f"{name}: {value:.4f} after {games:,} games, at {games / seconds:,.0f} games a second", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    for seed in (11, 12, 13) if sys.argv[1:] != ["peer"] else ():
        ours(seed)
    if sys.argv[1:] != ["ours"]:
        peer()
