"""Fixtures for tests that every rank of a job runs."""

import shutil
import tempfile
from pathlib import Path

import pytest

import weft


@pytest.fixture(scope="session")
def world():
    return weft.init(catch_stop_signals=False, timeout=120)


@pytest.fixture(scope="session")
def alone(world):
    return world.split(world.rank, name="alone")


@pytest.fixture
def folder(world):
    """The same on all ranks."""
    path = world.all_gather_values(tempfile.mkdtemp() if world.rank == 0 else None)[0]
    yield Path(path)
    if world.rank == 0:
        shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(autouse=True)
def _keep_ranks_in_step(request):
    """So that the first rank removes a folder only once all are done with it."""
    uses_folder = "folder" in request.fixturenames and request.getfixturevalue("folder")
    yield
    if uses_folder and not request.session.testsfailed:
        request.getfixturevalue("world").barrier()


@pytest.fixture
def warnings_of_all(world):
    """Gives what Weft has warned of on any rank since it was last asked."""
    lines = []

    def take():
        taken, lines[:] = list(lines), []
        return "\n".join(line for own in world.all_gather_values(taken) for line in own)

    weft.set_message_sink(lambda kind, text: lines.append(text))
    yield take
    weft.set_message_sink(None)


@pytest.fixture
def in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
