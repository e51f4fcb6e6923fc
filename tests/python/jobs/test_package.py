"""The package as pip installs it."""

import ast
import inspect
import os
import re
import shlex
import sys

import pytest
from launching import BUILD, ROOT, command, run

import weft


def checked(*words, **options):
    ended = run(list(map(str, words)), 1500, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def signatures(stub):
    functions = (node for node in ast.walk(ast.parse(stub)) if isinstance(node, ast.FunctionDef))
    return [(node.name, len(node.args.posonlyargs + node.args.args)) for node in functions]


def test_the_stub_is_that_of_the_module():
    pytest.importorskip("ruff")
    fresh = checked(ROOT / "scripts/python-stub", BUILD, sys.executable)
    assert signatures((ROOT / "python/weft/_native.pyi").read_text()) == signatures(fresh)


def test_public_names_have_docstrings():
    named = {name: getattr(weft, name) for name in weft.__all__ if callable(getattr(weft, name))}
    for name, kind in list(named.items()):
        members = vars(kind).items() if inspect.isclass(kind) else ()
        named |= {
            f"{name}.{at}": it for at, it in members if inspect.isfunction(it) and at[0] != "_"
        }
    assert not [name for name, value in named.items() if not inspect.getdoc(value)]


def test_pip_installs_it_in_a_fresh_environment(tmp_path):
    """On the Python that WEFT_OTHER_PYTHON names, if any: exits are seen otherwise before 3.12."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    options = {"env": environment, "cwd": tmp_path}
    checked(os.environ.get("WEFT_OTHER_PYTHON", sys.executable), "-m", "venv", "env", **options)
    python = tmp_path / "env/bin/python"
    if run([python, "-m", "pip", "install", "--retries=0", "pytest"], **options).returncode != 0:
        pytest.skip("pip reaches no index")
    # With this build's flags, and beside it, ccache has nearly all of it.
    cache = (BUILD / "CMakeCache.txt").read_text()
    names = "Kokkos_DIR|MPI_CXX_COMPILER|CMAKE_CXX_COMPILER|WEFT_WARNINGS_AS_ERRORS"
    settings = re.findall(rf"(?m)^(?:{names}):.*", cache)
    environment["CMAKE_ARGS"] = shlex.join(["--fresh", *(f"-D{line}" for line in settings)])
    environment["SKBUILD_BUILD_DIR"] = f"{BUILD}-pip"
    checked(python, "-m", "pip", "install", ROOT, **options)

    assert checked(tmp_path / "env/bin/weft", "--version", **options).split()[1] == weft.__version__
    assert os.access(tmp_path / "env/bin/weft-srun", os.X_OK)
    [package] = (tmp_path / "env/lib").glob("python*/site-packages/weft")
    assert (package / "py.typed").exists() and (package / "_native.pyi").exists()
    tests = ROOT / "tests/python"
    checked(*command(2, "-m", "pytest", "-qx", tests / "arrays", python=python), **options)
    checked(
        python,
        "-m",
        "pytest",
        "-qx",
        tests / "jobs/test_exits.py",
        "-k",
        "traceback or clean",
        **options,
    )
