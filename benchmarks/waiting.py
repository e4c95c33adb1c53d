"""A bot that waits 0.2 s for each answer, with one call in flight and with 16. It takes five minutes, mostly asleep."""

import time

from chupate.arena import evaluate

GAMES, SECONDS = 200, 0.2


def bot(observation, action_mask):
    time.sleep(SECONDS)
    return action_mask.argmax()


def main() -> None:
    evaluate("random", "heuristic", games=2)  # compiling and warming up
    seconds, results = {}, {}
    for concurrency in (16, 1):
        start = time.perf_counter()
        results[concurrency] = evaluate(bot, "heuristic", games=GAMES, concurrency=concurrency)
        seconds[concurrency] = time.perf_counter() - start
    print(
        f"{GAMES} games of a bot that sleeps {SECONDS} s: {seconds[1]:.1f} s with one call in flight and "
        f"{seconds[16]:.1f} s with 16, ratio {seconds[1] / seconds[16]:.1f}. Same figures: {results[1] == results[16]}."
    )


if __name__ == "__main__":
    main()
