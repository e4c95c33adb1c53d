"""The figures of docs/house-rules.md, apart from its sweep. It takes about ten minutes on two cores.

python benchmarks/house_rules.py
"""

import warnings

from chupate.arena import compare, evaluate, rate
from chupate.arena.reports import percent, points
from chupate.envs import Rules

GAMES, RATED, SEED = 200_000, 300, 2027  # no agent was chosen on this seed
RULES = [{"cards_dealt": 7}, {"draw": "one"}, {"draw": "until"}, {"may_draw": True}, {"stacking": False}]

warnings.filterwarnings("ignore", "ppo was trained")
for rule in RULES:
    for players in (2, 4):
        found = compare("ppo-house", "ppo", "heuristic", Rules(players, **rule), GAMES, SEED)
        won, gain = percent(found.a.win_rate, found.a.ci95), points(found.difference, found.ci95)
        draws = [result.standings[0].style["draws_by_choice"] for result in (found.a, found.b)]
        print(f"{rule}, {players} players: wins {won}, {gain} on ppo", *draws * ("may_draw" in rule), flush=True)
    rated, played = rate("heuristic", Rules(**rule), RATED, SEED), evaluate("heuristic", "ppo-house", Rules(**rule))
    print(f"  heuristic: rated {points(rated.gain, rated.ci95)}, played {percent(played.win_rate, played.ci95)}")
forced = evaluate("ppo-house", "heuristic", games=GAMES, seed=SEED)
print(f"Standard rules: wins {percent(forced.win_rate, forced.ci95)}")
