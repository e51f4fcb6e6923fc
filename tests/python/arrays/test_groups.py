import gc
import math
import sys
import threading
import time
import types

import numpy as np
import pytest

import weft


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint64", "float16", "float64"])
@pytest.mark.parametrize("wait", [True, False])
def test_reductions(world, dtype, wait):
    size, rank = world.size, world.rank
    everyone = np.random.default_rng(1).integers(1, 3, (size, size, 3)).astype(dtype)
    for op, reduce in {"sum": np.sum, "min": np.min, "max": np.max, "product": np.prod}.items():
        expected = reduce(everyone, 0).astype(dtype)
        own, out, part = everyone[rank].copy(), np.empty_like(expected), np.empty(3, dtype)
        world.all_reduce(own, op, out=out, wait=wait).wait()
        world.reduce_scatter(own, part, op, wait=wait).wait()
        assert (out == expected).all() and (part == expected[rank]).all()
        world.reduce(own, op, root=size - 1, wait=wait).wait()
        assert (own == (expected if rank == size - 1 else everyone[rank])).all()


@pytest.mark.parametrize("dtype", ["bool", "uint16", "float32", "complex64", "complex128"])
@pytest.mark.parametrize("wait", [True, False])
def test_moves(world, dtype, wait):
    size, rank = world.size, world.rank
    everyone = np.random.default_rng(2).integers(0, 3, (size, size, 2)).astype(dtype)
    own, out = everyone[rank], np.empty_like(everyone)
    world.all_gather(own, out, wait=wait).wait()
    assert (out == everyone).all()
    world.all_to_all(own, out[0], wait=wait).wait()
    assert (out[0] == everyone[:, rank]).all()
    world.send_receive(own, (rank + 1) % size, out[0], (rank - 1) % size, wait=wait).wait()
    assert (out[0] == everyone[rank - 1]).all()
    world.broadcast(out[0], size - 1, wait=wait).wait()
    assert (out[0] == everyone[(size - 2) % size]).all()

    uneven = np.empty((sum(range(size)), 2), dtype)
    world.all_gather(own[:rank], uneven, range(size), wait=wait).wait()
    assert (uneven == np.concatenate([everyone[r, :r] for r in range(size)])).all()
    arrived = np.empty((rank * size, 2), dtype)
    world.all_to_all(uneven, arrived, range(size), [rank] * size, wait=wait).wait()
    assert (arrived == np.tile(own[:rank], (size, 1))).all()


def test_a_request_keeps_its_arrays(world):
    if world.size < 2:
        pytest.skip("needs 2 ranks")
    out = np.zeros(1 << 20)
    if world.rank == 0:
        request = world.send(np.full(1 << 20, 7.0), 1, wait=False)
        gc.collect()
        np.zeros(1 << 20).fill(1)
        request.wait()
        assert request.done()
    elif world.rank == 1:
        world.receive(out, 0)
        assert (out == 7).all()


def read_only():
    array = np.zeros(4)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("array", "phrase"),
    [
        ([1.0], "is a list"),
        (np.zeros((4, 4))[:, 0], "not contiguous"),
        (np.zeros((2, 3)).T, "not contiguous"),
        (np.zeros(4)[::-1], "negative stride"),
        (np.zeros(4, ">f4"), "cannot share"),
        (np.array(["a"]), "cannot share"),
        (np.zeros(9, np.uint8)[1:].view(np.float64), "aligned"),
        (np.zeros(4, np.int16), "cannot be reduced"),
        (np.zeros(4, bool), "cannot be reduced"),
        (read_only(), "read-only"),
    ],
)
def test_a_wrong_array_is_never_copied(world, array, phrase):
    with pytest.raises(weft.InputError, match=phrase):
        world.all_reduce(array)


def test_wrong_arguments(world):
    with pytest.raises(ValueError, match="float64 cannot be received as float32"):
        world.all_reduce(np.zeros(2), out=np.zeros(2, np.float32))
    with pytest.raises(weft.InputError, match="op is 'mean'; use one of 'sum'"):
        world.all_reduce(np.zeros(2), "mean")
    with pytest.raises(weft.InputError, match="has 3 elements"):
        world.all_reduce(np.zeros(2), out=np.zeros(3))
    with pytest.raises(weft.InputError, match="do not fit"):
        world.all_to_all(np.zeros(2), np.zeros(2), [2**62] * world.size, [-1] * world.size)


def test_exact_sums(world):
    random = np.random.default_rng(3)
    values = random.standard_normal(1001) * 10.0 ** random.integers(-30, 30, 1001)
    own = values[world.rank :: world.size]
    assert weft.exact_sum(own) == weft.exact_sum(list(own)) == math.fsum(values)
    narrow = own.astype(np.float32)
    wide = values.astype(np.float32).astype(np.float64)
    assert weft.exact_dot(narrow, narrow) == math.fsum(wide * wide)
    assert weft.exact_norm([3, 4.0] if world.rank == 0 else []) == 5
    assert weft.exact_sum(0.5) == world.size / 2
    for bad in (np.zeros(1, np.int64), "text", None):
        with pytest.raises(weft.InputError):
            weft.exact_sum(bad if world.rank == world.size - 1 else own)


def test_together(world):
    is_last = world.rank == world.size - 1
    with pytest.raises(KeyError if is_last else weft.Error, match="lost"), world.together():
        if is_last:
            raise KeyError("lost")
    assert world.all_gather_values({"rank": world.rank})[-1] == {"rank": world.size - 1}


def test_meshes(world):
    tp = 2 if world.size % 2 == 0 else 1
    mesh = weft.Mesh({"dp": -1, "tp": tp})
    assert mesh.shape == weft.Mesh(f"dp=rest,tp={tp}").shape == {"dp": world.size // tp, "tp": tp}
    assert mesh.coordinates == {"dp": world.rank // tp, "tp": world.rank % tp}
    assert mesh["dp"].all_gather_values(world.rank) == list(range(world.rank % tp, world.size, tp))
    assert mesh.slice("tp")["tp"] == mesh["tp"] != mesh.all
    flat = mesh.flatten("dp", "tp")
    assert flat["dp_tp"].rank == world.rank
    assert flat.unflatten("dp_tp", {"a": 1, "b": -1})["b"].size == world.size
    last = weft.Mesh({"x": 1}, ranks=[world.size - 1])
    assert last.is_member == (world.rank == world.size - 1)
    with pytest.raises(weft.InputError, match="5"):
        weft.Mesh({"dp": 5})
    with pytest.raises(weft.InputError, match="pp"):
        mesh["pp"]


def test_other_threads_run_while_weft_waits_but_cannot_call_it(world):
    if world.size < 2:
        pytest.skip("needs 2 ranks")
    seen = []

    def work():
        time.sleep(0.1)
        seen.append(time.monotonic())
        with pytest.raises(weft.InputError, match="not the thread"):
            world.barrier()
        seen.append("refused")

    world.barrier()
    thread = threading.Thread(target=work)
    thread.start()
    time.sleep(1 if world.rank == 0 else 0)
    world.barrier()
    end = time.monotonic()
    thread.join()
    assert seen[0] < end - 0.01 and seen[1] == "refused"


def test_a_producer_of_the_older_dlpack(world):
    class Older:
        def __dlpack__(self, stream=None):
            return np.ones(3).__dlpack__()

    assert weft.exact_sum(Older()) == 3 * world.size


def test_an_mpi4py_on_another_mpi_is_refused(world, monkeypatch):
    other = types.SimpleNamespace(Get_library_version=lambda: "Other MPI 9\nmore", py2f=None)
    monkeypatch.setitem(sys.modules, "mpi4py.MPI", other)
    with pytest.raises(weft.InputError, match="mpi4py runs on 'Other MPI 9'"):
        weft.from_mpi(other, "other")
