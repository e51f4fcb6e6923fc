import argparse
import collections
import io
import json
import math
import pickle
import random
import weakref
import zipfile
from pathlib import Path

import numpy as np
import pytest

import weft
from weft._state import values

FOREIGN = Path(__file__).parents[2] / "checkpoint/data/foreign"


class Stateful:
    def __init__(self, **state):
        self.state = state

    def state_dict(self):
        return dict(self.state)

    def load_state_dict(self, state):
        self.state = state


def random_block(whole, dice, group, fill):
    """Cuts along a random axis, unevenly."""
    axis = dice.randrange(whole.ndim)
    length = whole.shape[axis]
    cuts = [0, *sorted(dice.randint(0, length) for _ in range(group.size - 1)), length]
    offset = [cuts[group.rank] * (at == axis) for at in range(whole.ndim)]
    expected = whole.take(range(*cuts[group.rank : group.rank + 2]), axis)
    block = np.array(expected * fill, order=dice.choice("CF"))
    return weft.ShardedTensor(block, whole.shape, offset), expected


@pytest.mark.parametrize("seed", range(5))
def test_any_sharding_loads_and_reshards_to_any_other(world, folder, seed):
    dice = random.Random(seed)
    shape = [dice.randint(1, 6) for _ in range(dice.randint(1, 3))]
    whole = np.arange(1, math.prod(shape) + 1, dtype=dice.choice(["int8", "complex64"])).reshape(
        shape
    )
    source = {"a": {"x": random_block(whole, dice, world, 1)[0]}, "step": 3, "pair": (1, None)}
    weft.save_checkpoint(folder / "c", source)
    for fill in (
        lambda to: weft.load_checkpoint(folder / "c", to),
        lambda to: weft.reshard(source, to),
    ):
        block, expected = random_block(whole, dice, world, 0)
        target = {"a": {"x": block}, "step": 0, "pair": ()}
        fill(target)
        assert np.array_equal(block.array, expected)
        assert (target["step"], target["pair"]) == (3, (1, None))
    assert np.array_equal(weft.CheckpointReader(folder / "c")["a.x"], whole)


def test_blocks_on_a_mesh(world, folder):
    mesh = weft.Mesh({"dp": -1, "tp": 2 - world.size % 2})
    whole = np.arange(15.0).reshape(3, 5)
    box = weft.ShardedTensor.box_on_mesh(whole.shape, mesh, {"tp": 1})
    weft.save_checkpoint(
        folder / "c", {"w": weft.ShardedTensor.on_mesh(whole[box], (3, 5), mesh, {"tp": 1})}
    )
    assert np.array_equal(weft.CheckpointReader(folder / "c")["w"], whole)
    with pytest.raises(weft.InputError, match="on this rank, give"):
        weft.ShardedTensor.on_mesh(whole[:1], (3, 5), mesh, {"tp": 1})


def test_plain_values_come_back_as_they_were(world, folder):
    plain = {
        "numbers": [0.1, -(2**70), 1j, True],
        "floats": {"best": math.inf, "zero": -0.0, "narrow": np.float32(0.1)},
        "texts": {"empty": "", "odd": "\udcff\0", "long": "x" * 5000, "a\nb": b"PK\3\4\xff"},
        "keys": {1: "one", "a.b": {(1, 2): None}},
        "sets": [{"a", "b", "c", "d"}, frozenset({1})],
        "others": [
            collections.Counter("aab"),
            collections.deque([1], 3),
            Path("a/b"),
            bytearray(2),
        ],
        "arguments": argparse.Namespace(rate=0.5, names=["x"]),
        "random": random.Random(1).getstate(),
        "none": None,
        "empty": {},
    }
    weft.save_checkpoint(folder / "c", plain | {"nan": math.nan})
    loaded = dict.fromkeys(plain) | {"nan": 0.0, "floats": {"best": np.float32(0)}}
    weft.load_checkpoint(folder / "c", loaded)
    assert math.isnan(loaded.pop("nan")) and loaded == plain
    assert (
        type(loaded["floats"]["narrow"]) is np.float32 and str(loaded["floats"]["zero"]) == "-0.0"
    )


def test_containers_take_the_form_that_was_saved(world, folder, warnings_of_all):
    one = np.ones(1)
    saved = {
        "history": [1, 2],
        "best": {"z": {"at": 3}, "a": 1},
        "mean": one * 2,
        "pair": (one * 3, None),
        "replay": [one * 4, 2.0, {"x": one * 5}],
        "average": {"layer.weight": one * 6, 7: "seven"},
        "emptied": [],
        "loss@0.5": 5,
    }
    weft.save_checkpoint(folder / "c", {"it": Stateful(**saved)})
    for fresh in (Stateful(), Stateful(best={"a": 0}, mean=None, replay=[0.0], emptied=[1])):
        weft.load_checkpoint(folder / "c", {"it": fresh}, not_requested="error")
        assert repr(fresh.state) == repr(saved)

    part = {"it": {"mean": np.zeros(1), "emptied": [one]}}
    weft.load_checkpoint(folder / "c", part)
    assert part["it"].keys() == {"history", "best", "mean", "emptied", "loss@0.5"}
    assert part["it"]["emptied"] == []
    assert "'it.average." in warnings_of_all()
    with pytest.raises(weft.InputError, match="'it' is None; make the object"):
        weft.load_checkpoint(folder / "c", {"it": None})


def test_what_was_saved_apart_is_not_loaded_into_one(world, folder):
    tied = np.ones(2)
    weft.save_checkpoint(folder / "c", {"a": tied, "b": tied, "c": tied * 2, "l": [1], "m": [2]})
    array, shared = np.zeros(2), []
    state = {"b": array, "a": array, "l": shared, "m": shared}
    weft.load_checkpoint(folder / "c", state)
    assert (array.tolist(), state["l"], state["m"]) == ([1, 1], [1], [2])
    with pytest.raises(weft.InputError, match="'a' and 'c' share memory"):
        weft.load_checkpoint(folder / "c", {"a": array, "c": array[:]})
    weft.save_checkpoint(folder / "c", {"it": Stateful(a=tied, b=tied * 2)})
    fresh = Stateful(a=array, b=array)
    weft.load_checkpoint(folder / "c", {"it": fresh})
    assert (fresh.state["a"][0], fresh.state["b"][0]) == (1, 2)


def test_keys_of_only_some_ranks(world, folder):
    def state(factor):
        own = {"array": np.full(2, factor * world.rank), "value": factor * world.rank}
        return {f"rank{world.rank}": own} | ({"late": np.full(9, factor)} if world.rank else {})

    weft.save_checkpoint(folder / "c", state(3))
    loaded = state(0)
    assert not weft.load_checkpoint(folder / "c", loaded).not_requested
    np.testing.assert_equal(loaded, state(3))


@pytest.mark.parametrize("make", [lambda rank: np.full((2, 3), rank).T, float, lambda rank: [rank]])
def test_what_differs_between_ranks_is_refused_or_taken_from_the_first(world, folder, make):
    if world.size < 2:
        pytest.skip("needs 2 ranks")
    state = {"it": make(world.rank + 1)}
    with pytest.raises(weft.InputError, match="'it' differs between ranks 0 and 1"):
        weft.save_checkpoint(folder / "c", state)
    weft.save_checkpoint(folder / "c", state, unequal="first_rank")
    weft.load_checkpoint(folder / "c", state)
    assert np.array_equal(state["it"], make(1))


def test_bad_states_are_refused_on_all_ranks(world, folder):
    cycle, selfish = [], Stateful()
    cycle.append(cycle)
    selfish.state["self"] = selfish
    for bad, phrase in (
        ({"f": {"g": print}}, "'f.g'.*builtin_function"),
        ({"c": cycle}, "'c'.*holds itself"),
        ({"s": selfish}, "holds itself"),
        ({"a.b": 1, "a": {"b": 2}}, "'a.b' is there twice"),
        ({"s": np.array(["x"])}, "'s' cannot share"),
        ({"b": weft.ShardedTensor(np.zeros(3), (2,), (0,))}, "'b'"),
        ({"b": weft.ShardedTensor(np.zeros(3), 3, 0)}, "'b'"),
        ({"\udcff": 1}, "key"),
        ([1], "is a list"),
    ):
        with pytest.raises(weft.InputError, match=phrase):
            weft.save_checkpoint(folder / "c", bad if world.rank == world.size - 1 else {})
    assert not (folder / "c").exists()


def test_a_refused_load_changes_nothing(world, folder):
    weft.save_checkpoint(folder / "c", {"x": np.ones(2, np.float32), "step": 1})
    for state, phrase in (({"x": np.zeros(2)}, "allow_cast"), ({"y": 0}, "'y' is not in")):
        state["step"] = 0
        with pytest.raises(weft.InputError, match=phrase):
            weft.load_checkpoint(folder / "c", state)
        assert state["step"] == 0
    state = {"x": np.zeros(2), "y": 7}
    report = weft.load_checkpoint(folder / "c", state, allow_cast=True, not_in_checkpoint="ignore")
    assert (state["x"].tolist(), state["y"], report.not_in_checkpoint) == ([1, 1], 7, ["y"])


def test_no_array_is_kept_after_a_save_or_a_load(world, folder):
    for call in (weft.save_checkpoint, weft.load_checkpoint):
        state = {"it": Stateful(x=np.zeros(3), n=1)}
        array = weakref.ref(state["it"].state["x"])
        call(folder / "c", state)
        del state
        assert array() is None


def test_no_stored_code_is_run(folder):
    class Harmful:
        def __reduce__(self):
            return open, (str(folder / "made"), "w")

    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(Harmful()))
    with pytest.raises(weft.InputError, match="io.open"):
        values.decode(out.getvalue())
    assert not (folder / "made").exists()


def test_a_series_saves_in_the_background_and_passes_over_damage(world, folder, warnings_of_all):
    table = weft.Table(9, 2, weft.Adam())
    state = {"x": np.zeros(1000), "notes": [], "table": table}
    with weft.Checkpoints(folder, keep_last=2) as series:
        assert series.restore_latest(state) is None
        for step in (1, 2, 3):
            state["x"][:] = step
            state["notes"].append(step)
            series.start_save(step, state)
            state["x"][:] = -1
        while not series.poll():
            pass
        assert series.steps() == [2, 3]
        with world.together():
            if world.rank == 0:
                next(series.path_of(3).glob("*.safetensors")).write_bytes(b"")
    with pytest.raises(weft.InputError, match="closed"):
        series.steps()
    assert weft.Checkpoints(folder).restore_latest(state) == 2
    assert (state["x"] == 2).all() and state["notes"] == [1, 2]
    assert "Went back to step 2" in warnings_of_all()


def test_slices(world, folder):
    whole = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    weft.save_checkpoint(folder / "c", {"weight": whole, "scalar": np.array(2.5)})
    reader = weft.CheckpointReader(folder / "c")
    assert reader.tensors["weight"] == ("float32", (2, 3, 4)) and reader.verify() == []
    assert np.asarray(reader["scalar"]) == 2.5
    s = np.s_
    for index in (1, s[-1, 1:], s[..., 2], s[:, 2:1], s[1, 2, 3], s[:9, ..., -2:], s[5:]):
        part = np.asarray(reader.read("weight", index, dtype="float64"))
        assert part.dtype == np.float64 and np.array_equal(part, whole[index])
    for index in (2, s[::2], s[0, 0, 0, 0], "x", None):
        with pytest.raises(weft.InputError, match="not an index"):
            reader.read("weight", index)
    with pytest.raises(weft.InputError, match="did you mean 'weight'"):
        reader["wieght"]
    with pytest.raises(weft.InputError, match="NumPy cannot hold this bfloat16"):
        np.asarray(reader.read("weight", dtype="bfloat16"))


@pytest.mark.parametrize(
    "name", ["dcp", "hf", "megatron_new", "megatron_old", "state.pt", "state_old.pt"]
)
def test_other_formats(world, folder, name):
    reader = weft.CheckpointReader(FOREIGN / name)
    expected = json.loads((FOREIGN / f"{name}.expected.json").read_text())
    for key, tensor in expected["tensors"].items():
        assert reader.tensors[key] == (tensor["dtype"], tuple(tensor["shape"]))
        wide = "float64" if "float" in tensor["dtype"] else None
        assert np.asarray(reader.read(key, dtype=wide)).flatten().tolist() == tensor["values"]
    for key, value in expected["objects"].items():
        if "$" not in json.dumps(value) and "/shard_" not in key:
            assert json.loads(json.dumps(reader[key], default=list)) == value
    assert not weft.convert_checkpoint(FOREIGN / name, folder / "c").keys() & set(reader)
    assert weft.diff_checkpoints(FOREIGN / name, folder / "c") == {}
