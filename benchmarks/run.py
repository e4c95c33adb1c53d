"""Our speed and the peers', by turns on one pinned core. `make bench` runs it; name parts to run only those.

python benchmarks/run.py [environments] [training] [processes] [costs] [exact]
"""

import importlib
import os
import platform
import re
import sys
from pathlib import Path

PARTS = ("environments", "training", "processes", "costs", "exact")


def main(parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"Unknown part {unknown.pop()!r}. Choose from: {', '.join(PARTS)}.")
    os.environ["OMP_NUM_THREADS"] = "1"
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_setaffinity") else None
    if not cores:
        print("This system cannot pin a process to a core, so the figures will vary more.")
    cpus = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    print(f"{model[1] if model else platform.processor()}, Python {platform.python_version()}, one core.")
    print("Medians, with ranges. Except under exact, the peers play relatives of our game, and not the same game.")
    for part in parts:
        if cores:
            os.sched_setaffinity(0, sorted(cores)[-2 if part == "processes" else -1 :])
        importlib.import_module(part).main()


if __name__ == "__main__":
    main(sys.argv[1:] or list(PARTS))
