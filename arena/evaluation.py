"""Who is better at one table, and how sure that is."""

import collections
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..agents.base import Agent
from ..agents.loading import as_agent, read_agent
from ..envs.core.engine import GLASS
from ..envs.core.state import NOBODY
from ..envs.game import Game
from ..envs.match import match_winners
from ..envs.rules import Rules, checked_rules
from ..support.checks import InputError, count, flag
from ..support.seeds import seed_or_fresh
from .results import DealOutcomes, Result, Standing
from .runner.chunk import Chunk
from .runner.duplicate import play_deals
from .runner.identity import distinct, identity_of, is_identified, played_hashes, warn_of_other_rules, ways_of_playing
from .runner.playing import Playing
from .runner.resuming import WorkLog, check_unchanged
from .stats import Moments
from .style import HABITS

MAX_GAMES = 10**10
MAX_GAMES_WITH_OUTCOMES = 10**7  # when each deal's outcomes are held in memory
MAX_KEPT = 1000


def evaluate(
    agent: Any,
    opponents: Any,
    rules: Rules | None = None,
    games: int = 20_000,
    seed: int = 0,
    *,
    matches: int | None = None,
    keep: int = 0,
    per_deal: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    processes: bool = False,
    ray: str | None = None,
    concurrency: int | None = None,
    on_illegal: str = "raise",
    resume: str | os.PathLike[str] | None = None,
    fixed_order: bool = False,
) -> Result:
    """Play duplicate deals, each with `agent` in every seat, and give the win rates with their intervals.

    Args:
        agent: A loaded agent, a name or path that `load_agent` takes, a function
            `(observation, action_mask) -> action`, or an object with such a method named `act`.
        opponents: One such agent for all the other seats, or a list with one for each.
        rules: The table. By default two players, or one more than a list of opponents holds.
        games: How many to play, rounded up to whole deals.
        seed: Governs the deals and the agents' own chance.
        matches: Play this many whole matches in place of `games`, rounded up to a multiple of the players.
        keep: How many of the first games to return in `Result.kept`, up to 1,000.
        per_deal: Return each deal's outcomes in `Result.per_deal`, for up to 10 million games.
        threads: The most cores to use. By default all. It changes no figure.
        progress: Called now and then with the games done and the games in all.
        processes: Allow processes in place of threads. They are used for a slow agent, whose Python would keep threads
            waiting, and change no figure. Give agents by name, and guard a script with `if __name__ == "__main__":`.
        ray: Play on the Ray cluster at this address, with agents given by name. It changes no figure.
        concurrency: For a bot that waits: keep up to this many calls in flight, each from another deal, up to 1,024.
            Every number gives the same figures. Without one the deals are the same, but the agents' chance is not.
        on_illegal: Whether an illegal answer is to "raise", give way to a "random" legal move, or "forfeit" the game.
        resume: A folder in which finished games are kept as they go. The same call carries on from there.
        fixed_order: Keep a list of opponents in its order round the table, after `agent`. The deal still rotates.

    Raises:
        AgentError: An agent raised, or picked an illegal action.
        InputError: An argument is wrong, or an agent cannot be loaded.
    """
    playing = Playing(threads, processes, ray, concurrency, on_illegal, resume, fixed_order)
    keep = count("keep", keep, 0, MAX_KEPT)
    (result,) = evaluate_each(
        [agent], opponents, rules, games, seed, playing, progress, matches=matches, keep=keep, per_deal=per_deal
    )
    return result


def evaluate_each(
    candidates: Sequence[Any],
    opponents: Any,
    rules: Rules | None,
    games: int,
    seed: int,
    playing: Playing,
    progress: Callable[[int, int], None] | None,
    *,
    matches: int | None = None,
    keep: int = 0,
    per_deal: bool,
) -> list[Result]:
    """What `evaluate` gives for each candidate, on the same deals. All are loaded before any of them plays."""
    mixed = isinstance(opponents, list | tuple)
    rules = Rules(players=len(opponents) + 1 if mixed else 2) if rules is None else checked_rules(rules)
    players = rules.players
    seed = seed_or_fresh(seed)
    if mixed and len(opponents) != players - 1:
        raise InputError(f"A table of {players} needs one agent for each seat, and {len(opponents) + 1} were given.")
    most = MAX_GAMES_WITH_OUTCOMES if flag("per_deal", per_deal) else MAX_GAMES
    if matches is None:
        deals = -(-count("games", games, 1, most) // players)
    else:
        deals = -(-count("matches", matches, 1, most // players) // players) * players
    given = [*candidates, *(opponents if mixed else [opponents])]
    compared = len(candidates) > 1
    loaded = load_for(given, rules, playing, games=deals * players, matches=matches, seed=seed, compared=compared)
    lineup = range(players) if mixed else [0] + [1] * (players - 1)

    results: dict[int, Result] = {}

    def report(done: int) -> None:
        if progress:
            progress(len(results) * deals * players + done, len(candidates) * deals * players)

    # Quick agents go first, so that a fault in one of them does not wait for a slow one's games.
    for place in sorted(range(len(candidates)), key=lambda place: loaded[place].contract.slow):
        agents, log = [loaded[place], *loaded[len(candidates) :]], WorkLog(playing.folder, f"games-{place}")
        in_matches = matches is not None
        chunks = play_deals(agents, lineup, rules, deals, seed, playing, matches=in_matches, log=log, progress=report)
        result = _sum_up(chunks, agents, rules, seed, in_matches, keep, per_deal)
        results[place] = replace(result, on_illegal=playing.on_illegal, fixed_order=playing.fixed_order)
    return [results[place] for place in range(len(candidates))]


def load_for(given: Sequence[Any], rules: Rules, playing: Playing, **options: Any) -> list[Agent]:
    """Load the agents that are to play. Work that `playing` resumes must be of the same agents, rules and `options`."""
    # Every file is read before any agent is built, which can take seconds.
    read = [read_agent(each) if isinstance(each, str | os.PathLike) else each for each in given]
    playing.require_names(read)
    agents = [as_agent(each) for each in read]
    warn_of_other_rules(agents, rules)
    if playing.folder:
        about = {"agents": [agent.name for agent in agents], "sha256": played_hashes(agents), "rules": asdict(rules)}
        labelled = dict(zip(distinct([agent.name for agent in agents]), agents, strict=True))
        about["identities"] = {label: identity_of(agent) for label, agent in labelled.items()}
        unidentified = [label for label, agent in labelled.items() if not is_identified(agent)]
        check_unchanged(playing.folder, about | ways_of_playing(agents) | options | playing.about, unidentified)
    return agents


def _sum_up(
    chunks: Iterable[Chunk],
    agents: Sequence[Agent],
    rules: Rules,
    seed: int,
    matches: bool,
    keep: int,
    per_deal: bool,
) -> Result:
    sums: list[dict[Any, Moments]] = [collections.defaultdict(Moments) for _ in agents]
    habits, done, cut_off = np.zeros((len(agents), len(HABITS), 2), np.int64), 0, 0
    illegal = np.zeros((len(agents), 2), np.int64)
    hashes = played_hashes(agents)
    kept: list[tuple[Game, list[str]]] = []
    outcomes: list[DealOutcomes] = []
    for chunk in chunks:
        measures = [_measure(chunk, place, matches) for place in range(len(agents))]
        for its, measured in zip(sums, measures, strict=True):
            for measure, units in measured.items():
                its[measure] += Moments.of(units)
        if per_deal:
            outcomes.append(_outcomes(chunk, measures))
        habits += chunk.habits
        illegal += chunk.illegal
        kept += [chunk.game(index) for index in range(min(keep - len(kept), len(chunk.deals)))]
        done, cut_off = done + len(chunk.deals), cut_off + chunk.cut_off
    standings = [
        _standing(each, its, habits[place], illegal[place], rules.players)
        for place, (each, its) in enumerate(zip(agents, sums, strict=True))
    ]
    joined = DealOutcomes(*map(np.concatenate, zip(*outcomes, strict=True))) if per_deal else None
    return Result(
        rules, seed, done, done // rules.players if matches else None, cut_off, standings, kept, hashes, joined
    )


def _measure(chunk: Chunk, agent: int, matches: bool) -> dict[Any, np.ndarray]:
    """One value of each measure for each independent unit: a deal, or the deals that some matches share."""
    players = chunk.rules.players
    won, glasses = chunk.won, chunk.half_glasses / GLASS
    drinks_rewards = (glasses.sum(1, keepdims=True) - glasses) / (players - 1) - glasses
    measures: dict[Any, np.ndarray] = {
        "wins": chunk.per_deal(agent, won),
        "rewards": chunk.per_deal(agent, chunk.rewards),
        "glasses": chunk.per_deal(agent, glasses),
        "drinks": chunk.per_deal(agent, drinks_rewards),
        **{seat: chunk.per_deal(agent, won & (np.arange(players) == seat)) * players for seat in range(players)},
    }
    if matches:
        measures["matches"] = _match_shares(chunk, agent)
    return measures


def _outcomes(chunk: Chunk, measures: Sequence[dict[Any, np.ndarray]]) -> DealOutcomes:
    players = chunk.rules.players
    wins, glasses, drinks = (np.stack([each[name] for each in measures], 1) for name in ("wins", "glasses", "drinks"))
    cut_off = (chunk.winners == NOBODY).reshape(-1, players).mean(1)
    return DealOutcomes(chunk.deals[::players], wins, glasses, drinks, cut_off)


def _match_shares(chunk: Chunk, agent: int) -> np.ndarray:
    """So many deals, each played so many ways, make as many matches, in which every chair holds every hand once."""
    players = chunk.rules.players
    match, deal, chair = np.ogrid[:players, :players, :players]
    turn = (match - deal) % players  # the mano moves up one chair each game

    def by_chair(values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, players, players, players)[:, deal, turn, (chair + turn) % players].sum(2)

    winners, chairs = (
        match_winners(by_chair(chunk.won), by_chair(chunk.half_glasses)),
        by_chair(chunk.seating == agent) > 0,
    )
    return (winners / winners.sum(-1, keepdims=True) * chairs).sum((1, 2)) / chairs.sum((1, 2))


def _standing(
    agent: Agent, sums: dict[Any, Moments], habits: np.ndarray, illegal: np.ndarray, players: int
) -> Standing:
    matches = sums.get("matches")
    glasses = sums["glasses"].interval()
    return Standing(
        agent.name,
        identity=identity_of(agent),
        win_rate=sums["wins"].mean,
        ci95=sums["wins"].rate_interval(),
        glasses=sums["glasses"].mean,
        glasses_ci95=glasses and (max(glasses[0], 0.0), glasses[1]),
        drinks_reward=sums["drinks"].mean,
        drinks_reward_ci95=sums["drinks"].interval(),
        by_position=[sums[seat].mean for seat in range(players)],
        by_position_ci95=[sums[seat].rate_interval() for seat in range(players)],
        match_rate=matches.mean if matches else None,
        match_ci95=matches.rate_interval() if matches else None,
        style={
            habit: {"times": int(times), "chances": int(chances)}
            for habit, (times, chances) in zip(HABITS, habits, strict=True)
        },
        illegal=int(illegal[0]),
        decisions=int(illegal[1]),
        reward=sums["rewards"].mean,
        reward_ci95=sums["rewards"].interval_within(-1 / (players - 1), 1.0),
    )
