"""The Python blocks of the README and the manual run, in order, page by page."""

import re
import subprocess
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```(?:\{code-block\} )?python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if PYTHON_BLOCK.search(p.read_text("utf-8"))
]
HIDE_MODULES = """
from importlib.machinery import PathFinder as _Finder
_find, _hidden = _Finder.find_spec, {modules}
_Finder.find_spec = lambda name, *rest: None if name in _hidden else _find(name, *rest)
"""


def list_requirements(name, extra):
    if name == "sktexture":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
        lines = project["optional-dependencies"][extra] if extra else project["dependencies"]
    else:
        lines = requires(name) or []
    return [
        r for r in map(Requirement, lines) if not r.marker or r.marker.evaluate({"extra": extra})
    ]


@cache
def list_modules_outside_all():
    """Return the installed modules that ``pip install ".[all]"`` would not install."""
    visited, pending = set(), {("sktexture", ""), ("sktexture", "all")}
    while pending:
        visited |= pending
        requirements = [r for name, extra in pending for r in list_requirements(name, extra)]
        pending = {
            (canonicalize_name(r.name), e) for r in requirements for e in ("", *r.extras)
        } - visited
    names = {name for name, _ in visited}
    providers = packages_distributions().items()
    return sorted(
        module
        for module, distributions in providers
        if names.isdisjoint(map(canonicalize_name, distributions))
    )


def test_the_pages_cannot_import_what_the_extra_lacks():
    code = HIDE_MODULES.format(modules=list_modules_outside_all()) + "import dateutil, dask"
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "No module named 'dask'" in process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_runs(page, tmp_path):
    preamble = HIDE_MODULES.format(modules=list_modules_outside_all())
    # A subprocess is needed: joblib workers reused from other tests keep their working directory.
    code = "\n".join([preamble, *PYTHON_BLOCK.findall(page.read_text("utf-8"))])
    flags = ["-Werror::DeprecationWarning", "-Werror::FutureWarning"]
    subprocess.run([sys.executable, *flags, "-c", code], cwd=tmp_path, check=True)
