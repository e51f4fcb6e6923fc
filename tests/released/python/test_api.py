"""What a program written for a released package relies on."""

import inspect
import json
from pathlib import Path

import numpy as np
import pytest

import weft

HERE = Path(__file__).parent


def public_calls(module):
    """The parameters of each function, class and method, by its name."""
    calls = {}
    for name in module.__all__:
        value = getattr(module, name)
        members = {name: value}
        if inspect.isclass(value) and not issubclass(value, Exception):
            own = (kind for kind in value.__mro__ if kind.__module__.startswith("weft"))
            names = {at for kind in own for at in vars(kind) if not at.startswith("_")}
            members |= {f"{name}.{at}": getattr(value, at) for at in names}
        for called, member in members.items():
            try:
                parameters = inspect.signature(member).parameters.values()
            except (TypeError, ValueError):
                parameters = ()
            calls[f"{module.__name__}.{called}"] = [
                "*" * (one.kind is one.KEYWORD_ONLY) + str(one.replace(annotation=one.empty))
                for one in parameters
            ]
    return calls


@pytest.mark.parametrize("name", ["weft", "weft.torch"])
def test_names_and_arguments(name):
    if name == "weft.torch":
        pytest.importorskip("torch")
    calls = public_calls(__import__(name, fromlist=["_"]))
    lines = (HERE / f"{name}.txt").read_text().splitlines()
    for called, *released in map(str.split, lines):
        now = [one.replace(" ", "") for one in calls[called]]
        positional = [one for one in released if not one.startswith("*")]
        assert now[: len(positional)] == positional and set(released) <= set(now), called
        assert all("=" in one or one.startswith("**") for one in set(now) - set(released)), called


def test_attributes_and_protocols(tmp_path):
    world = weft.init(catch_stop_signals=False)
    folder = Path(world.all_gather_values(str(tmp_path))[0])
    assert weft.EXIT_STOPPED == 75 and weft.__version__ and world.name
    assert weft.Mesh({"dp": -1})["dp"].rank == world.rank < world.size
    for kind, base in (
        (weft.InputError, ValueError),
        (weft.StorageError, OSError),
        (weft.NumericError, ArithmeticError),
    ):
        assert issubclass(kind, weft.Error) and issubclass(kind, base)

    table, keyed = weft.Table(5, 2, weft.Sgd()), weft.KeyedTable(3, weft.Sgd())
    items = weft.ItemList({"x": "int32"})
    assert (table.rows, table.dim, keyed.dim, keyed.count_keys().waiting) == (5, 2, 3, 0)
    assert table.group == keyed.group == items.group == world and len(table.own_rows) <= 5
    assert len(items) == len(np.from_dlpack(items["x"])) == len(weft.Bags([]).offsets) == 0

    part = weft.ShardedTensor(np.zeros(1), [world.size], [world.rank])
    assert (len(part.array), part.global_shape, part.offset) == (1, [world.size], [world.rank])
    with weft.Checkpoints(folder) as checkpoints:
        for step in (1, 2):
            checkpoints.save(step, {"part": part, "step": step})
    reader = weft.CheckpointReader(folder / "step-2")
    assert (reader.format, reader["step"], list(reader)) == ("weft", 2, ["part", "step"])
    assert reader.tensors == {"part": weft.TensorInfo("float64", (world.size,))}
    assert (reader.left_out, reader.earlier_links, type(reader.settings)) == ({}, [], dict)
    differences = weft.diff_checkpoints(folder / "step-1", folder / "step-2")
    assert differences == {"step": weft.Difference("1 against 2", True)}

    samples = HERE.parents[1] / "data/data"
    tokens, records = weft.Tokens(samples / "v1"), weft.Records(samples / "records-v1")
    assert (len(tokens), len(records)) == (10, 3)
    sizes = {"global_batch": world.size, "microbatches": world.size, "steps": 1}
    [batch] = weft.Loader(tokens, block_size=2, for_training=True, **sizes)
    assert batch.microbatch(number=world.rank).shape == (1, 2)
    assert batch.for_training(microbatch=world.rank).inputs.shape == (1, 1)
    [batch] = weft.RecordLoader(records, **sizes)
    assert len(batch) == len(batch.microbatch(number=world.rank)["user"]) == 1


def test_attributes_of_modules():
    pytest.importorskip("torch")
    import weft.torch

    bags = weft.torch.EmbeddingBag(4, 2, weft.Sgd())
    assert (bags.num_embeddings, bags.embedding_dim, bags.table.rows) == (4, 2, 4)
    assert (bags.mode, bags.include_last_offset, bags.anchor.numel()) == ("mean", False, 0)


def make_run():
    """Its gradients are random integers, so no processor rounds them otherwise."""
    torch = pytest.importorskip("torch")
    import weft.torch

    model = torch.nn.Module()
    model.weight = torch.nn.Parameter(torch.zeros(5))
    model.rows = weft.torch.Embedding(4, 2, weft.Adagrad(0.5))
    optimizer = weft.torch.AdamW(model.named_parameters(), lr=0.25, max_norm=9, seed=3)
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [3], 0.5)

    def train(steps):
        for _ in range(steps):
            for _ in optimizer.microbatches(3):
                rows = model.rows(torch.randint(4, (2,)))
                ((model.weight * torch.randint(-9, 9, (5,))).sum() + rows.sum()).backward()
            optimizer.step()
            schedule.step()

    return {
        "model": model,
        "optimizer": optimizer,
        "schedule": schedule,
        "notes": {"a": (1, None)},
    }, train


def test_a_stored_run_goes_on_to_the_same_bytes():
    weft.init(catch_stop_signals=False)
    state, train = make_run()
    state["notes"] = {}
    weft.load_checkpoint(HERE / "run-v1", state, not_requested="error")
    train(3)
    rows = state["model"].rows.table
    expected = json.loads((HERE / "run-v1.json").read_text())
    assert state["notes"] == {"a": (1, None)}
    assert state["model"].weight.tolist() == expected["weight"]
    assert rows.local_weights.__array__().tolist() == [expected["rows"][at] for at in rows.own_rows]
