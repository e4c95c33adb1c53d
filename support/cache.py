"""Arrays that are slow to compute, kept on disk beside the compiled code."""

import contextlib
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy

from .files import write_file
from .jit import cache_folder

Arrays = dict[str, np.ndarray]
_DIGEST = hashlib.sha256().digest_size


def cached_arrays(source: str, name: str, doing: str, compute: Callable[[], Arrays]) -> Arrays:
    """What `compute` returns, from the disk if it is there. A cache that is damaged or cannot be written is no error.

    Args:
        source: The file whose code computes them. An edit to it, or to anything that it imports, starts a new cache.
        name: Tells these arrays from the others of that file.
        doing: What the user is told while they are computed.
        compute: Returns the arrays by name.
    """
    folder = cache_folder(Path(source))
    path = Path(folder, f"{name}.arrays") if folder else None
    if path:
        with contextlib.suppress(OSError), path.open("rb") as file:
            digest, content = file.read(_DIGEST), file.read()
            if hashlib.sha256(content).digest() == digest:  # compiled code will trust the indices in it
                return safetensors.numpy.load(content)
    print(f"{doing}, on first use only.", file=sys.stderr)
    arrays = compute()
    if path:
        content = safetensors.numpy.save(arrays)
        with contextlib.suppress(OSError):
            write_file(path, hashlib.sha256(content).digest() + content)
    return arrays
