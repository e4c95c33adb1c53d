"""Finding the files that go with an SB3 model, without torch and without running any pickle."""

import base64
import contextlib
import io
import json
import pickletools
import re
import zipfile
from pathlib import Path
from typing import Any

from ...support.files import FileCopy
from ...support.user_code.imports import read_modules
from ...support.user_code.references import UserCode
from ..limits import MAX_WEIGHTS_BYTES

_MODULE = re.compile(r"\w{1,100}(\.\w{1,100}){0,20}")


def read_statistics(model: FileCopy) -> FileCopy | None:
    """The statistics saved beside a model's zip, if it was trained under VecNormalize and there are any."""
    if _attributes(model).get("_last_original_obs") is None:  # SB3 keeps these under that wrapper alone
        return None
    stem = model.path.stem
    words = ("vecnormalize", "vec_normalize")
    names = [f"{stem}{joint}{word}.pkl" for word in words for joint in "_.-"]
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", stem):  # as CheckpointCallback names them
        names.append(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
    names += [f"{stem}/vecnormalize.pkl", *(f"{word}.pkl" for word in words), f"{stem}.pkl"]
    paths = (model.path.parent / name for name in names)
    return next((FileCopy.read(path, MAX_WEIGHTS_BYTES) for path in paths if path.is_file()), None)


def read_modules_named(model: FileCopy, folder: Path) -> UserCode | None:
    """The modules in a folder that a model's pickles name, such as that of its features extractor."""
    words = set()
    for value in _attributes(model).values():
        with contextlib.suppress(KeyError, TypeError, ValueError):  # not every value is a pickle
            words |= {word for _, word, _ in pickletools.genops(base64.b64decode(value[":serialized:"]))}
    modules = read_modules((word for word in words if isinstance(word, str) and _MODULE.fullmatch(word)), folder)
    return UserCode("", "", None, folder, modules) if modules else None


def _attributes(model: FileCopy) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(io.BytesIO(model.content)) as archive, archive.open("data") as data:
            return dict(json.loads(data.read(MAX_WEIGHTS_BYTES)))
    except Exception:  # loading the model says what is wrong with it
        return {}
