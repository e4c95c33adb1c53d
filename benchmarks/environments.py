"""Stepping the game, against OpenSpiel's crazy_eights and RLCard's uno."""

import itertools
import random
import time

import numba
import numpy as np
import pyspiel
import rlcard
from open_spiel.python.observation import make_observation
from timing import Work, compare, rate

from chupate.agents import load_agent
from chupate.envs import Rules, Tables, env
from chupate.envs.core import engine
from chupate.envs.core.chance import any_of, seed_stream
from chupate.envs.core.state import OVER, empty_tables

SIZES = [Rules(2), Rules(4), Rules(8, deck=48)]


def our_observations(rules: Rules, count: int = 1024) -> Work:
    """Real decisions alone are counted, though the forced moves between them are played in the time."""
    tables, agent = Tables(rules, count, seed=0), load_agent("random", 0)

    def work() -> float:
        batch, spent, steps = tables.reset(), 0.0, 0
        while spent < 0.3:
            actions, start = agent.act_batch(batch.observations, batch.action_masks), time.perf_counter()
            batch = tables.step(actions)
            spent, steps = spent + time.perf_counter() - start, steps + 1
        return steps * count / spent

    return work


def crazy_eights(players: int) -> pyspiel.Game:
    return pyspiel.load_game("crazy_eights", {"players": players, "use_special_cards": True})


def random_playout(game: pyspiel.Game, seed: int) -> pyspiel.State:
    state = game.new_initial_state()
    bots = [pyspiel.make_uniform_random_bot(seat, seed + seat) for seat in range(game.num_players())]
    pyspiel.evaluate_bots(state, bots, seed)
    return state


def open_spiel_observations(players: int) -> Work:
    """Games are replayed, so that choosing costs the peer as little as it does us. Forced moves count for it."""
    game = crazy_eights(players)
    observation = make_observation(game)
    played = [random_playout(game, seed).full_history() for seed in range(200)]
    histories = itertools.cycle([[(move.player, move.action) for move in history] for history in played])

    def one_game() -> int:
        state, seen = game.new_initial_state(), 0
        for player, action in next(histories):
            if player >= 0:
                observation.set_from(state, player)
                state.legal_actions_mask()
                seen += 1
            state.apply_action(action)
        return seen

    return lambda: rate(one_game)


def open_spiel_live_observations(players: int) -> Work:
    """New games, as training needs them: the peer deals and draws at random, and a legal action is picked for it."""
    game, choose = crazy_eights(players), random.Random(0).choice
    observation = make_observation(game)

    def one_game() -> int:
        state, seen = game.new_initial_state(), 0
        while not state.is_terminal():
            if (player := state.current_player()) >= 0:
                observation.set_from(state, player)
                state.legal_actions_mask()
                seen += 1
            state.apply_action(choose(state.legal_actions()))
        return seen

    return lambda: rate(one_game)


@numba.njit
def _play_games(tables: np.ndarray, games: int) -> int:
    table, actions = tables[0], 0
    seed_stream(table, 0)
    for _ in range(games):
        engine.shuffle_into_stock(table, table.deck)
        engine.deal(table, np.int64(0))
        while table.question != OVER:
            engine.step(table, any_of(table, engine.legal(table)))
        actions += table.steps
    return actions


def our_playouts(rules: Rules) -> Work:
    return lambda: rate(lambda: _play_games(empty_tables([rules], 1), 20_000))


def open_spiel_playouts(players: int) -> Work:
    """Its chance actions, which deal and draw, count for it too."""
    game, seeds = crazy_eights(players), itertools.count()
    bots = [pyspiel.make_uniform_random_bot(seat, seat) for seat in range(players)]

    def one_game() -> int:
        state = game.new_initial_state()
        pyspiel.evaluate_bots(state, bots, next(seeds))
        return state.move_number()

    return lambda: rate(one_game)


def our_aec_steps(rules: Rules) -> Work:
    table, choose = env(players=rules.players, deck=rules.deck), random.Random(0).choice

    def one_game() -> int:
        table.reset()
        for _ in table.agent_iter():
            seen, _, terminated, truncated, _ = table.last()
            table.step(None if terminated or truncated else choose(seen["action_mask"].nonzero()[0]))
        return len(table.game.history)

    return lambda: rate(one_game)


def rlcard_steps() -> Work:
    table, choose = rlcard.make("uno", {"seed": 0}), random.Random(0).choice

    def one_game() -> int:
        (state, _), steps = table.reset(), 0
        while not table.is_over():
            state, _ = table.step(choose(list(state["legal_actions"])))
            steps += 1
        return steps

    return lambda: rate(one_game)


def main() -> None:
    print("\nTables.step against OpenSpiel playing new games, observations with masks a second")
    for rules in SIZES:
        compare(f"{rules.players} players", our_observations(rules), open_spiel_live_observations(rules.players))
    print("\nThe same, against OpenSpiel replaying recorded games")
    for rules in SIZES:
        compare(f"{rules.players} players", our_observations(rules), open_spiel_observations(rules.players))
    print("\nWhole random games in the engine against OpenSpiel's C++ playouts, actions a second")
    for rules in SIZES:
        compare(f"{rules.players} players", our_playouts(rules), open_spiel_playouts(rules.players))
    print("\nThe AEC loop against RLCard's env.step, steps a second")
    for rules in SIZES:
        compare(f"{rules.players} players (peer 2)", our_aec_steps(rules), rlcard_steps())
    print("\nTen times the tables, observations a second")
    for count in (1024, 10_240):
        compare(
            f"{10 * count:,} tables (peer {count:,})",
            our_observations(Rules(), 10 * count),
            our_observations(Rules(), count),
        )
