"""Recognising that memory ran out, which each library reports in its own way."""

import errno
import re

MEMORY_ADVICE = "Use fewer --threads or --workers, or a smaller agent. In training, lower --batch-size or --tables."
# Torch raises a plain RuntimeError on the CPU and on Apple's GPUs.
_TORCH = re.compile(r"DefaultCPUAllocator|out of memory|bad_alloc|bad allocation|can't start new thread", re.IGNORECASE)


def memory_message(error: BaseException | None) -> str | None:
    """A sentence with advice, if the error or one that led to it means that memory ran out."""
    seen = set()
    while error is not None and id(error) not in seen:
        if (
            isinstance(error, MemoryError)
            or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
            or (isinstance(error, RuntimeError) and _TORCH.search(str(error)))
        ):
            return f"There is too little memory for that. {MEMORY_ADVICE}"
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None
