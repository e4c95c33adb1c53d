"""What an install asks for, and where the Makefile puts it."""

import shutil
import subprocess
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from paths import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
PROJECT = PYPROJECT["project"]
TARGETS = "train", "test", "bench", "examples"
BOUNDS = {each.name: each.specifier for each in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(
    "unfit", ["tensorboard 2.20", "numba 0.69", "pydantic 1.10", "matplotlib 3.8.0", "python 3.15"]
)
def test_a_version_that_is_broken_or_untried_is_ruled_out(unfit):
    name, version = unfit.split()
    assert version not in (BOUNDS | {"python": SpecifierSet(PROJECT["requires-python"])})[name]


def test_the_citation_and_the_command_give_the_packages_version(chupate):
    citation = (ROOT / "CITATION.cff").read_text("utf-8").splitlines()
    assert f'version: "{PROJECT["version"]}"' in citation
    assert chupate("--version") == (0, f"chupate {metadata.version(PROJECT['name'])}\n", "")


def test_a_wheel_gets_every_folder_of_source():
    setuptools = PYPROJECT["tool"]["setuptools"]
    files = [file for folder in setuptools["package-dir"].values() for file in (ROOT / folder).rglob("*.py")]
    packages = {".".join(("chupate", *file.parent.relative_to(ROOT).parts)) for file in files}
    assert packages | {"chupate.checkpoints"} == set(setuptools["packages"])


def test_every_dependency_is_pinned_within_its_bounds():
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line)
    assert [name for name, bounds in BOUNDS.items() if pins[name] not in bounds] == []


@pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")
@pytest.mark.parametrize(("system", "used", "unused"), [("Windows_NT", "Scripts", "bin"), ("", "bin", "Scripts")])
def test_the_makefile_finds_the_systems_programs(system, used, unused):
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(ROOT / name, name)
    plan = subprocess.check_output(["make", "--dry-run", f"OS={system}", *TARGETS], text=True)
    assert (f".venv/{used}/" in plan, f".venv/{unused}/" in plan) == (True, False)
