"""Stepping the game, against OpenSpiel's crazy_eights and RLCard's uno."""

import itertools
import random
import time
from collections.abc import Callable

import numba
import numpy as np
import pyspiel
import rlcard
from open_spiel.python.observation import make_observation
from timing import Work, compare, rate, summary

from chupate.agents import load_agent
from chupate.envs import Game, History, Rules, Tables, env
from chupate.envs.core import engine
from chupate.envs.core.guessing import SWEEPS, guess
from chupate.envs.core.state import OVER, any_of, empty_tables, seed_stream
from chupate.envs.history import log_of

SIZES = [Rules(2), Rules(4), Rules(8, deck=48)]


def our_observations(rules: Rules, count: int = 1024, also: Callable[[Tables], object] | None = None) -> Work:
    """Real decisions alone are counted, though the forced moves between them, and `also`, are done in the time."""
    tables, agent = Tables(rules, count, seed=0), load_agent("random", 0)

    def work() -> float:
        batch, spent, steps = tables.reset(), 0.0, 0
        while spent < 0.3:
            actions, start = agent.act_batch(batch.observations, batch.action_masks), time.perf_counter()
            batch = tables.step(actions)
            if also:
                also(tables)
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
            engine.step(table, any_of(table, engine.legal(table)), None)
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


def our_aec_steps(rules: Rules, histories: bool = False) -> Work:
    table, choose = env(players=rules.players, deck=rules.deck), random.Random(0).choice

    def one_game() -> int:
        table.reset()
        for _ in table.agent_iter():
            seen, _, terminated, truncated, _ = table.last()
            if histories:
                table.game.seen_by(table.game.seat).array()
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


def histories_at(share: float, rules: Rules, games: int) -> list[History]:
    """One for each of some random games, taken this share of the way through."""
    found, choose = [], random.Random(0).choice
    for seed in range(games):
        game, seen = Game(rules, seed), []
        while not game.over:
            seen.append(game.seen_by(game.seat))
            game.step(choose(game.legal_actions()))
        found.append(seen[int(share * len(seen))])
    return found


def imagined_deals(rules: Rules, batched: bool, count: int = 300) -> Work:
    """Games that fit a history, set out on tables as far as their first batch."""
    histories = itertools.cycle(histories_at(0.5, rules, 200))

    def one_history() -> int:
        history = next(histories)
        games = history.imagine_many(count, 0) if batched else [history.imagine(seed) for seed in range(count)]
        return len(Tables.from_games(games).reset().seats)

    return lambda: rate(one_history)


def distance_from_uniform(history: History, sweeps: int, count: int = 10_000) -> float:
    """Against a chain ten times as long as ours: the total variation distance of the worst hidden card's chances."""

    def chances(length: int, seeds: np.ndarray) -> np.ndarray:
        cards = guess(empty_tables([history.rules], count), log_of(history), seeds, sweeps=length)
        return np.array([np.bincount(slot, minlength=48) for slot in cards.T]) / count

    return abs(chances(sweeps, np.arange(count)) - chances(10 * SWEEPS, count + np.arange(count))).sum(1).max() / 2


def uniformity() -> None:
    print("\nHow far imagine is from equal chances, late in 10 random games: the worst distance, and sampling noise")
    for rules in SIZES:
        late = histories_at(0.9, rules, 10)
        ours, noise = (max(distance_from_uniform(each, n) for each in late) for n in (SWEEPS, 10 * SWEEPS))
        print(f"  {rules.players} players: {ours:.3f}, noise {noise:.3f}", flush=True)


def histories() -> None:
    print("\nThe cost of histories, and games imagined from them: how many a second")
    for rules in SIZES:
        works = {
            "Tables.step": our_observations(rules),
            "  with history_arrays": our_observations(rules, also=Tables.history_arrays),
            "  with histories": our_observations(rules, also=Tables.histories),
            "AEC steps": our_aec_steps(rules),
            "  with seen_by and array": our_aec_steps(rules, histories=True),
            "imagine, from_games": imagined_deals(rules, batched=False),
            "imagine_many, from_games": imagined_deals(rules, batched=True),
        }
        _warm_up, *rounds = ([work() for work in works.values()] for _ in range(6))
        for label, rates in zip(works, zip(*rounds, strict=True), strict=True):
            print(f"  {rules.players} players, {label}: {summary(rates)}", flush=True)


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
    histories()
    uniformity()
