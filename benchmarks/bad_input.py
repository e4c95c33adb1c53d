"""What it costs to refuse a bad file, each in a process of its own. PYTHONPATH may name another release."""

import subprocess
import sys
import tempfile
from pathlib import Path

OPENING = "hand: 1c 3c 4e 5b 6b\ntop: 6o\n"
SHORT = OPENING + "0: 6b\n1: 7b\n0: 7o\n"
FILES = {
    "a short TOML file, for the cost of starting": "a = ",
    "a TOML key with 20,000 dots": "a." * 20_000 + "a = 1",
    "2 MB of TOML keys with 15 dots each": "".join(f"k{number}{'.a' * 15} = 1\n" for number in range(48_000)),
    "as many of those TOML keys as are read": "".join(f"k{number}{'.a' * 15} = 1\n" for number in range(13_000)),
    "a short history, for the cost of starting": SHORT,
    "a 3.6 MB history that is impossible at line 3": OPENING + "0: 7o\n" * 600_000,
    "a history with 400,000 lines of cards drawn": OPENING + "0: 6b\n" + "I get 1o\n" * 400_000,
    "a history with a million blank lines": OPENING + "\n" * 1_000_000 + "0: 7o\n",
}
READ = """
import contextlib, pathlib, resource, sys, time
from chupate.envs import History, InputError
from chupate.support.files import read_toml
read = read_toml if sys.argv[1] == "toml" else History.load
for path in sys.argv[2:]:  # the first warms up
    start = time.process_time()
    with contextlib.suppress(InputError):
        read(pathlib.Path(path))
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(f"{time.process_time() - start:.2f} CPU seconds, {peak / 1e6:,.0f} MB")
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        short, path = Path(folder, "short"), Path(folder, "input")
        short.write_text(SHORT)
        for label, text in FILES.items():
            path.write_text(text)
            print(f"{label}: ", end="", flush=True)
            kind = "toml" if "TOML" in label else "history"
            subprocess.run([sys.executable, "-c", READ, kind, short, path], check=True)


if __name__ == "__main__":
    main()
