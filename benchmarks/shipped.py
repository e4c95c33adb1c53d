"""The figures of docs/agents.md. It takes about a quarter of an hour on two cores.

python benchmarks/shipped.py
"""

from chupate.arena import compare, evaluate
from chupate.arena.habits import HABITS
from chupate.arena.reports import estimate, percent, points
from chupate.envs import Rules
from chupate.envs.rules import smallest_deck

GAMES, SEED = 200_000, 2026  # no agent was chosen on this seed
SIZES = [Rules(players, smallest_deck(players)) for players in range(2, 9)]
OPTIONS = {"deck": 48, "speech": True, "dos_on_dos": True, "rey_can_finish": True}


def won(agent: str, opponent: str, rules: Rules, games: int = GAMES) -> str:
    result = evaluate(agent, opponent, rules, games, SEED)
    return percent(result.win_rate, result.ci95)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def memory() -> None:
    print("ppo-memory: players, against ppo, against heuristic, and that minus ppo's on the same deals")
    for rules, games in (SIZES[0], 2 * GAMES), (SIZES[2], GAMES), (SIZES[-1], GAMES // 2):
        found = compare("ppo-memory", "ppo", "heuristic", rules, games, SEED)
        against_heuristic = percent(found.a.win_rate, found.a.ci95), points(found.difference, found.ci95)
        row(rules.players, f"{games:,}", won("ppo-memory", "ppo", rules, games), *against_heuristic)


def main() -> None:
    memory()
    print("Against heuristic: players, par, ppo, ppo-sober")
    for rules in SIZES:
        row(
            rules.players, f"{1 / rules.players:.1%}", *(won(name, "heuristic", rules) for name in ("ppo", "ppo-sober"))
        )
    print("ppo against heuristic with one option on: two players, four")
    for name, value in OPTIONS.items():
        row(name, *(won("ppo", "heuristic", Rules(players, **{name: value})) for players in (2, 4)))
    print("Two players")
    for agent, opponent in [("ppo", "random"), ("sample:ppo", "heuristic"), ("ppo", "sample:ppo")]:
        row(agent, opponent, won(agent, opponent, Rules()))
    print("The drinks reward against heuristic: players, ppo, ppo-sober, the difference on the same deals")
    for players in (2, 4):
        found = compare("ppo-sober", "ppo", "heuristic", Rules(players), GAMES, SEED)
        rewards = (f"{result.standings[0].drinks_reward:+.2f}" for result in (found.b, found.a))
        row(players, *rewards, estimate(found.drinks_difference, found.drinks_ci95, "+.3f"))
    print("Style against heuristic, with speech: ppo, ppo-sober and heuristic with two players, then with four")
    tables = [(name, Rules(players, speech=True)) for players in (2, 4) for name in ("ppo", "ppo-sober", "heuristic")]
    styles = [evaluate(name, "heuristic", rules, GAMES, SEED).standings[0].style for name, rules in tables]
    for habit, label in HABITS.items():
        counts = [style[habit] for style in styles]
        row(label, *(f"{each['times'] / each['chances']:.1%}" if each["chances"] else "" for each in counts))
    print("20,000 games, two players")
    for agent, opponent in [("ppo", "montecarlo-500"), ("montecarlo-500", "heuristic")]:
        row(agent, opponent, won(agent, opponent, Rules(), 20_000))


if __name__ == "__main__":
    main()
