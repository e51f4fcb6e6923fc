import importlib.util

import pytest

if importlib.util.find_spec("torch") is None:
    collect_ignore_glob = ["*"]


@pytest.fixture(scope="session")
def process_group(world):
    import weft.torch

    weft.torch.init_process_group()
