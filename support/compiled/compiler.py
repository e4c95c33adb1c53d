"""numba's compiler, without the work that it repeats. These are its private parts, and so its version is pinned.

numba optimises each function together with all that it calls, and makes machine code of that. So the bottom of the
engine would go through LLVM again for every function above it.
"""

import functools
import pickle
from types import FunctionType, SimpleNamespace

from numba.core import codegen, compiler, serialize
from numba.core.base import BaseContext
from numba.core.codegen import CodeLibrary, JITCPUCodegen

ObjectCode = tuple[str, str, tuple[bytes, bytes]]  # a library, as numba serializes it


class Entry(codegen.JITCodeLibrary):
    """The machine code of a function, with a copy of the parts that it calls."""

    def __init__(self, generator: JITCPUCodegen, name: str) -> None:
        super().__init__(generator, name)
        self.enable_object_caching()
        self.needs: list[ObjectCode] = []
        """The machine code of the shared functions that it calls, each after those that it calls in turn."""

    def add_linking_library(self, library: CodeLibrary) -> None:
        needs = [*self.needs, *getattr(library, "needs", ())]
        if isinstance(library, Shared):
            needs.append(library.serialize_using_object_code())
        else:
            super().add_linking_library(library)
        self.needs = list(dict.fromkeys(needs))


class Shared(Entry):
    """As an entry, but its callers find it by name, and take no copy."""


class Part(Entry):
    """A function that is optimised, and turned into machine code, only as a part of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> JITCPUCodegen | SimpleNamespace:
        """A stub once finalized: numba then writes an address into the machine code, and a part has none."""
        return SimpleNamespace(set_env=lambda name, environment: None) if self._finalized else self._codegen


@functools.cache
def compiler_of(kind: type[Entry]) -> type:
    """What numba takes as `pipeline_class`."""

    class Compiler(compiler.Compiler):
        def compile_extra(self, function: FunctionType) -> compiler.CompileResult:
            self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
            return super().compile_extra(function)

    return Compiler


def as_bytes(compiled: compiler.CompileResult) -> bytes:
    """An entry, with the shared functions that it needs, so that it depends on no other file."""
    return serialize.dumps((compiled.library.needs, compiled._reduce()))


def from_bytes(content: bytes, context: BaseContext) -> compiler.CompileResult:
    needs, entry = pickle.loads(content)
    for code in needs:
        _load(context.codegen(), code)
    compiled = compiler.CompileResult._rebuild(context, *entry)
    compiled.library.needs = needs  # for an entry that calls this one
    return compiled


@functools.cache
def _load(generator: JITCPUCodegen, code: ObjectCode) -> CodeLibrary:
    return generator.unserialize_library(code)
