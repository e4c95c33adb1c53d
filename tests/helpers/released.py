"""Ways of using what version 1.1 made. That version gave the answers in stored/1.1, so these must never change."""

import functools
import zlib

import numpy as np

from chupate.envs import Game, History, Rules, Tables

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


def checksum(*arrays):
    return zlib.crc32(b"".join(np.asarray(array, np.float32).tobytes() for array in arrays))


def played_on(thing):
    """Whole numbers that tell how a game, an environment or an agent carries on from where it is."""
    if isinstance(thing, Game):
        seen = []
        while not thing.over:
            seen.append(checksum(thing.observe(thing.seat)["observation"], thing.seen_by(thing.seat).array()))
            thing.step(thing.legal_actions()[0])
        return [*seen, thing.winner, *thing.half_glasses, len(thing.history)]
    if isinstance(thing, History):
        return [len(thing.events), checksum(thing.array(), *thing.decisions()), checksum(*thing.observe().values())]
    if isinstance(thing, tuple):
        (tables, batch), seen = thing, []
        for _ in range(60):
            batch = tables.step(batch.action_masks.argmax(1))
            seen.append(checksum(batch.observations, batch.rewards, tables.history_arrays()))
        return seen
    if hasattr(thing, "cards"):
        return [checksum(thing.cards), *played_on(thing[1]), checksum(Tables.from_games(thing).reset().observations)]
    if hasattr(thing, "agent_iter"):
        seen = []
        for _ in thing.agent_iter():
            observation, reward, *ended, _ = thing.last()
            seen.append(checksum(observation["observation"], reward))
            thing.step(None if any(ended) else int(observation["action_mask"].argmax()))
        return seen
    if hasattr(thing, "action_masks"):
        seen = []
        for _ in range(40):
            if not thing.action_masks().any():
                thing.reset()
            observation, reward, *_ = thing.step(thing.action_masks().argmax(-1))
            seen.append(checksum(*observation.values() if isinstance(observation, dict) else [observation], reward))
        return seen
    return thing.act_batch(*choices("small" if "cfr" in thing.name else "two", 20)).tolist()
