"""A loop of one's own on Tables: which actions go with winning? Every seat is credited, whoever moved last."""

import numpy as np

from chupate.agents import load_agent
from chupate.envs import Rules, Tables, action_name

COUNT, PLAYERS, ACTIONS = 1024, 3, 57

tables, agent = Tables(Rules(players=PLAYERS), count=COUNT, seed=0), load_agent("random", seed=0)
taken = np.zeros((COUNT, PLAYERS, ACTIONS))  # by each seat, in the game that is going on
returns, times = np.zeros(ACTIONS), np.zeros(ACTIONS)

batch = tables.reset()
for _ in range(300):
    actions = agent.act_batch(batch.observations, batch.action_masks)
    taken[np.arange(COUNT), batch.seats, actions] += 1
    batch = tables.step(actions)

    # Where a game has ended, the rewards are that game's, and the observation is already the next one's.
    ended = batch.terminated | batch.truncated
    returns += np.einsum("tsa,ts->a", taken[ended], batch.rewards[ended])
    times += taken[ended].sum((0, 1))
    taken[ended] = 0

means = {action_name(action): returns[action] / times[action] for action in np.flatnonzero(times)}
for name in sorted(means, key=means.get, reverse=True)[:5]:
    print(f"{name:20} {means[name]:+.3f}")
