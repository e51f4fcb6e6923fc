"""The Python without PyTorch that the manual quotes."""

import math

import numpy as np
import pytest

import weft

pytestmark = pytest.mark.usefixtures("in_folder")


def test_a_sum(world):
    own = np.arange(world.rank, 1000, world.size) / 7
    total = weft.exact_sum(own)  # the same bits on any number of ranks
    assert total == math.fsum(np.arange(1000) / 7)


def test_collectives(world):
    if world.size % 2:
        pytest.skip("the mesh needs an even number of ranks")
    array, out = np.array([world.rank]), np.zeros(2, np.int64)
    mesh = weft.Mesh({"dp": -1, "tp": 2})  # -1 takes the rest
    mesh["dp"].all_reduce(array, "max")  # in place
    request = mesh["tp"].all_gather(array, out, wait=False)
    request.wait()
    assert out.tolist() == [world.size - 2, world.size - 1]


def test_a_table():
    ids = np.array([3, 7])
    table = weft.Table(1000, 64, weft.Adagrad(0.05))
    plan = table.plan(ids)
    rows = np.asarray(table.lookup(plan))  # or pool(plan, weft.Bags(offsets))
    table.accumulate(plan, 2 * rows)  # the gradient of the sum of squares
    table.step()
    after = np.asarray(table.lookup(plan))
    assert np.allclose(after, rows - 0.05 * np.sign(rows), atol=1e-5)


def test_a_state_is_saved_and_read():
    def advance(heat):
        heat += 1

    mesh, shape, steps = weft.Mesh({"x": -1}), (30, 2), 100
    box = weft.ShardedTensor.box_on_mesh(shape, mesh, {"x": 0})  # this rank's rows
    heat = np.zeros([part.stop - part.start for part in box])
    state = {"heat": weft.ShardedTensor.on_mesh(heat, shape, mesh, {"x": 0}), "step": 0}

    with weft.Checkpoints("run", keep_last=3) as checkpoints:
        checkpoints.restore_latest(state)  # its step, or None
        while state["step"] < steps:
            advance(heat)
            state["step"] += 1
            if state["step"] % 50 == 0:
                checkpoints.start_save(state["step"], state)
            checkpoints.poll()

    reader = weft.CheckpointReader("run/step-100")
    rows = np.asarray(reader.read("heat", np.s_[10:20], dtype="float32"))
    step = reader["step"]
    assert step == 100 and rows.tolist() == [[100, 100]] * 10


def test_items(world):
    def owners_of(items):
        return np.zeros(len(items), np.int32)

    keys = np.arange(100) + 100 * world.rank
    items = weft.ItemList({"position": ("float64", [3]), "life": "int32"}, placement=owners_of)
    items.resize(100)
    np.asarray(items["keys"])[:] = keys
    items.migrate()
    assert len(items) == (100 * world.size if world.rank == 0 else 0)


def test_a_mix_that_changes(world, folder):
    for name in ("web", "code", "math"):
        with world.together():
            if world.rank == 0:
                (folder / f"{name}.txt").write_text(name[0] * 5000)
        weft.pack_dataset(f"{name}.txt", name, tokenizer="bytes")

    loader = weft.Loader(
        {"web": 7, "code": 3},
        stages={5000: {"web": 5, "code": 3, "math": 2}, 18_000: "math"},
        block_size=2049,
        overlap=1,
        global_batch=64,
        steps=20_000,
    )
    for step, letters in ((4999, b"wc"), (5000, b"wcm"), (18_000, b"m")):
        loader.seek(step)
        own = np.asarray(next(loader).tokens)[:, 0].tolist()
        assert {id for ids in world.all_gather_values(own) for id in ids} == set(letters)

    loader = weft.Loader("web", block_size=129, global_batch=8, microbatches=4, for_training=True)
    for batch in loader:
        for m in batch.microbatches:
            part = batch.for_training(m)
            inputs, targets = np.asarray(part.inputs), np.asarray(part.targets)
            assert inputs.shape[1] == 128 and np.array_equal(inputs[:, 1:], targets[:, :-1])


def test_records(world, folder):
    with world.together():
        if world.rank == 0:
            (folder / "ratings.csv").write_text("user,item,rating\n" + "1,2,3\n" * 100)
    total = 0
    records = weft.pack_records("ratings.csv", "ratings", "user:key,item:key,rating:float")
    training, held_out = records.split(0.1)
    for batch in weft.RecordLoader(training, global_batch=1024, epochs=10):
        ratings = np.asarray(batch["rating"])
        total += ratings.sum()
    assert len(held_out) == 10 and weft.exact_sum(float(total)) == 3 * 900
