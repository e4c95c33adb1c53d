"""What keeping games for `--records` costs after `--concurrency`, as a ratio to playing them.

python benchmarks/keeping.py
"""

import time

from chupate.arena import evaluate


def seconds(games: int, keep: int) -> float:
    start = time.process_time()
    evaluate("heuristic", "random", games=games, keep=keep, concurrency=1)
    return time.process_time() - start


def main() -> None:
    seconds(2, 2)  # compiling and warming up
    for games in (100, 1000):
        playing, keeping = (min(seconds(games, keep) for _ in range(3)) for keep in (0, games))
        print(f"{games:,} games: {playing:.2f} CPU s, and {keeping:.2f} with all kept, ratio {keeping / playing:.1f}.")


if __name__ == "__main__":
    main()
