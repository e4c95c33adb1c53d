"""Determinised search: guess the hidden cards, and play each legal action out on the same guesses.

chupate eval examples/search_bot.py:search heuristic --games 400
"""

import zlib

import numpy as np

from chupate.agents import load_agent
from chupate.envs import Tables

GUESSES = 100
PLAYOUT = load_agent("heuristic")


def search(observation, action_mask, history):
    legal, seed = np.flatnonzero(action_mask), zlib.crc32(observation)  # so that its figures repeat
    if len(legal) == 1:
        return legal[0]
    guesses = history.imagine_many(GUESSES, seed)
    tables = Tables.from_games(guesses[np.tile(np.arange(GUESSES), len(legal))])
    tables.reset()
    batch, playout = tables.step(legal.repeat(GUESSES)), PLAYOUT.fork(seed)
    wins = batch.winners == history.seat
    while (going := batch.seats >= 0).any():
        actions = np.zeros(tables.count, int)
        actions[going] = playout.act_batch(batch.observations[going], batch.action_masks[going])
        batch = tables.step(actions)
        wins |= batch.winners == history.seat
    return legal[wins.reshape(len(legal), GUESSES).sum(1).argmax()]
