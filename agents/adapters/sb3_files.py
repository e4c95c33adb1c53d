"""Finding the VecNormalize statistics of an SB3 model, without torch and without running any pickle."""

import io
import json
import re
import zipfile

from ...support.files import FileCopy
from ..limits import MAX_WEIGHTS_BYTES


def read_statistics(model: FileCopy) -> FileCopy | None:
    """The statistics saved beside a model's zip, if it was trained under VecNormalize and there are any."""
    if not _used_vec_normalize(model):
        return None
    stem = model.path.stem
    words = ("vecnormalize", "vec_normalize")
    names = [f"{stem}{joint}{word}.pkl" for word in words for joint in "_.-"]
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", stem):  # as CheckpointCallback names them
        names.append(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl")
    names += [f"{stem}/vecnormalize.pkl", *(f"{word}.pkl" for word in words), f"{stem}.pkl"]
    found = next((path for name in names if (path := model.path.parent / name).is_file()), None)
    return FileCopy.read(found, MAX_WEIGHTS_BYTES) if found else None


def _used_vec_normalize(model: FileCopy) -> bool:
    """SB3 keeps `_last_original_obs` under that wrapper alone."""
    try:
        with zipfile.ZipFile(io.BytesIO(model.content)) as archive, archive.open("data") as data:
            return json.loads(data.read(MAX_WEIGHTS_BYTES))["_last_original_obs"] is not None
    except Exception:  # loading the model says what is wrong with it
        return False
