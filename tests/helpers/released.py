"""Ways of using what version 1.1 made. That version gave the answers in stored/1.1, so these must never change."""

import functools

import numpy as np

from chupate.envs import Game, Rules

TABLES = {
    "two": Rules(),
    "four": Rules(4, speech=True),
    "eight": Rules(8, 48, True, True, True),
    "small": Rules(deck=8),
}


@functools.cache
def choices(table, count):
    """Positions with a choice, from early and late in games of random play: observations, masks and histories."""
    random, found = np.random.default_rng(0), []
    for seed in range(1000):
        game = Game(TABLES[table], seed)
        while not game.over:
            legal = game.legal_actions()
            if len(legal) > 1 and random.random() < 0.2:
                found.append((*game.observe(game.seat).values(), game.seen_by(game.seat)))
            game.step(legal[random.integers(len(legal))])
        if len(found) >= count:
            observations, masks, histories = zip(*found[:count], strict=True)
            return np.array(observations), np.array(masks, bool), list(histories)
