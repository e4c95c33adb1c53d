"""ONNX files, in which a network travels without its code: playing one, and writing one from a torch module."""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...envs.core.cards import ACTIONS
from ...envs.core.observation import OBSERVATION_SIZE, OBSERVATION_VERSION
from ...envs.core.replay import ARRAY_COLUMNS, ARRAY_ROWS, MAX_ARRAY_ROWS
from ...envs.rules import Rules
from ...support.checks import InputError, errors_at, extra, suggest, whole
from ...support.files import FileCopy, check_version, parse_json
from ...support.user_code.references import describe
from ..networks.agent import NetworkAgent
from ..networks.checkpoint import Facts
from ..networks.running import history_length, probe, run_network, unwrapped
from ..networks.shared_suits import Network

with extra("onnx"):
    import onnx
    import onnxruntime

FORMAT_VERSION, _KEY = 1, "chupate"
_INPUTS = ("observations", "action_masks", "histories")


class OnnxNetwork(nn.Module):
    """An ONNX Runtime session behind our networks' interface. A model with no values gives NaN for them."""

    def __init__(self, session: Any) -> None:
        super().__init__()
        self.on_the_cpu = nn.Parameter(torch.zeros(0))  # callers find a network's device by its first parameter
        self._session, self._inputs = session, {given.name: given.shape for given in session.get_inputs()}
        outputs = [output.name for output in session.get_outputs()]
        if name := min(self._inputs.keys() - _INPUTS, default=None):
            raise InputError(f"It has the unknown input {name!r}. {suggest(name, _INPUTS)}")
        if "observations" not in self._inputs or "logits" not in outputs:
            raise InputError(f"It needs the input observations and the output logits. Its outputs are {outputs}.")
        self._outputs = ["logits", "values"] if "values" in outputs else ["logits"]
        self.history_length = ARRAY_ROWS if "histories" in self._inputs else None
        if len(shape := self._inputs.get("histories", ())) == 3 and isinstance(shape[1], int):
            self.history_length = whole("the length of histories", shape[1], 2, MAX_ARRAY_ROWS)

    def forward(
        self, observations: Tensor, action_masks: Tensor, histories: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        arrays = dict(zip(_INPUTS, (observations, action_masks, histories), strict=True))
        try:
            outputs = self._session.run(self._outputs, {name: np.asarray(arrays[name]) for name in self._inputs})
        except Exception as error:  # ONNX Runtime's errors have no common class
            raise InputError(
                f"The ONNX model failed on {len(observations)} rows. For any number of rows, observations must be "
                f"uint8 (rows, 829), action_masks bool (rows, 57), and histories uint8 (rows, length, 4). {error}"
            ) from None
        return (*map(torch.from_numpy, outputs), torch.full([len(observations)], torch.nan))[:2]


def load_onnx(name: str, file: FileCopy, seed: int | None) -> NetworkAgent:
    """The agent in a file. It runs on one thread, so that its moves do not depend on the cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    with errors_at(file.path):
        try:
            model = onnx.load_model_from_string(file.content)
            if any(getattr(part, "data_location", 0) == onnx.TensorProto.EXTERNAL for part in _messages(model)):
                raise InputError("It keeps weights in other files, which are never read. Save it as one file.")
            session = onnxruntime.InferenceSession(file.content, options, ["CPUExecutionProvider"])
        except Exception as error:
            raise InputError(f"This is no ONNX model that can be played. {error}") from None
        network = OnnxNetwork(session)
        facts = parse_json(session.get_modelmeta().custom_metadata_map.get(_KEY, "{}"), _KEY)
        check_version(facts.get("format_version", 1), FORMAT_VERSION, "It")
        if facts.get("observation_version", OBSERVATION_VERSION) != OBSERVATION_VERSION:
            raise InputError(f"It was made for another observation than version {OBSERVATION_VERSION}.")
        for rows in (1, 3):  # ONNX Runtime checks the inputs' types and shapes
            probe(network, Rules(), rows, steps=0)
        return NetworkAgent(name, network, seed).with_facts({"value_unit": 1} | facts)


def _messages(message: Any) -> Iterator[Any]:
    """A protobuf message, and all those inside it."""
    yield message
    for field, value in message.ListFields():
        for part in [] if not field.message_type else [value] if hasattr(value, "ListFields") else value:
            yield from _messages(part)


class _Exported(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        return run_network(self.network, *inputs)


def export_onnx(network: nn.Module, facts: Facts) -> bytes:
    """A network in eval mode on the CPU as a file, which has been seen to give its outputs for any number of rows."""
    network, length = unwrapped(network), history_length(network)
    if any(isinstance(module, Network) for module in network.modules()):
        raise InputError(
            "The built-in networks and their subclasses compute their features outside torch, so ONNX cannot hold "
            "them. A built-in network's .safetensors is portable already."
        )
    names = _INPUTS[: 3 if length else 2]
    example = [torch.ones(5, OBSERVATION_SIZE, dtype=torch.uint8), torch.ones(5, ACTIONS, dtype=torch.bool)]
    example += [torch.ones(5, length, ARRAY_COLUMNS, dtype=torch.uint8)] if length else []
    try:
        with warnings.catch_warnings(action="ignore"):
            program: Any = torch.onnx.export(
                _Exported(network).eval(),
                tuple(example),
                input_names=names,
                output_names=["logits", "values"],
                dynamic_shapes=(tuple({0: torch.export.Dim.DYNAMIC} for _ in names),),
                dynamo=True,
                verbose=False,
            )
    except Exception as error:
        raise InputError(f"torch cannot export this network. {describe(error.__cause__ or error)}") from error
    model = program.model_proto
    for part in _messages(model):
        if hasattr(part, "metadata_props"):
            del part.metadata_props[:]  # they quote the user's code, with its paths
    versions = {"format_version": FORMAT_VERSION, "observation_version": OBSERVATION_VERSION}
    onnx.helper.set_model_props(model, {_KEY: json.dumps(facts | versions)})
    exported = load_onnx("", FileCopy(Path("The exported network"), content := model.SerializeToString()), 0).network
    for rules, rows in ((Rules(), 1), (Rules(), 64), (Rules(4, 48, speech=True), 77)):
        theirs, ours = (np.concatenate(probe(one, rules, rows)) for one in (exported, network))
        if not np.allclose(theirs, ours, 1e-3, 1e-3):
            raise InputError("The exported network would play differently. Keep all of its forward in torch's tensors.")
    return content
