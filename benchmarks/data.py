"""`chupate dataset` beside `chupate eval` on the same games, and its memory. It takes about five minutes.

python benchmarks/data.py
"""

import os
import subprocess
import sys
import tempfile
import time


def run(*words):
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "chupate.cli", *words], stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    seconds = time.monotonic() - start
    print(f"{' '.join(words[:5])}: {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB", flush=True)
    return seconds


with tempfile.TemporaryDirectory() as folder:
    out = ["--out", f"{folder}/games.parquet", "--overwrite"]
    played = run("eval", "ppo", "ppo", "--games", "100k")
    written = run("dataset", "ppo", "ppo", "--games", "100k", *out)
    print(f"Ratio {written / played:.2f}. The file has {os.stat(out[1]).st_size / 1e6:.0f} MB.")  # noqa: PTH116
    run("dataset", "ppo", "ppo", "--games", "1M", *out)
