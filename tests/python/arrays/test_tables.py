import gc

import numpy as np
import pytest

import weft


@pytest.mark.parametrize(
    "rule", [weft.Sgd(0.5), weft.Adagrad(0.1, average=True), weft.RowwiseAdagrad(), weft.Adam()]
)
def test_a_table_does_not_depend_on_the_ranks(world, alone, rule):
    shared, whole = (weft.Table(23, 5, rule, group=group, seed=1) for group in (world, alone))
    first = np.array(whole.local_weights)
    random = np.random.default_rng(4)
    for _ in range(3):
        ids, gradients = random.integers(0, 23, 9), random.random((9, 5), np.float32)
        own = slice(world.rank * 3, 9 if world.rank == world.size - 1 else world.rank * 3 + 3)
        before = np.array(whole.local_weights)
        for table, part in ((shared, own), (whole, slice(None))):
            plan = table.plan(ids[part])
            assert np.array_equal(table.lookup(plan), before[ids[part]])
            table.accumulate(plan, gradients[part].copy())
            gc.collect()
            table.step()
    assert not np.array_equal(first, whole.local_weights)
    assert np.array_equal(shared.local_weights, np.asarray(whole.local_weights)[shared.own_rows])


def test_wide_sums_keep_the_low_bits_of_many_gradients(alone):
    count, gradient = 2**16, np.float32(1 + 2**-20)
    for precision, expected in (("by_row", 1), ("wide", gradient)):
        table = weft.Table(1, 1, weft.Sgd(1), group=alone, initial_range=0, precision=precision)
        table.accumulate(table.plan(np.zeros(count, np.int64)), np.full((count, 1), gradient))
        table.step()
        assert np.asarray(table.local_weights).item() == -expected * count


def test_bags_and_results_that_stay(world):
    bounds = [0] * world.size + [6]
    table = weft.Table({"a": 2, "b": 4}, 2, weft.Sgd(1), bounds=bounds, initial_range=0)
    weights = np.asarray(table.local_weights)
    weights[:] = np.array(table.own_rows)[:, None]
    plan = table.plan(np.array([1], np.int32), np.array([0, 3]))
    bags = weft.Bags(np.array([0, 0, 3]), weights=np.array([1, 2, 3], np.float32))
    pooled = table.pool(plan, bags)
    means = table.pool(plan, weft.Bags(np.array([0] * 999 + [2, 3]), "mean"))
    ones = np.ones((2, 2), np.float32)
    assert np.asarray(table.weight_gradients(plan, bags, ones)).tolist() == [2, 4, 10]
    table.set_rate(0.5)
    table.accumulate(plan, ones, bags)
    table.step()
    del table, plan
    world.barrier()
    assert np.asarray(pooled).tolist() == [[0, 0], [20, 20]]
    assert np.asarray(means)[-2:, 0].tolist() == [1.5, 5]
    assert weights[5:].tolist() in ([], [[5 - 1.5 * world.size] * 2])


def test_a_fault_on_one_rank_reaches_all_and_changes_nothing(world):
    table = weft.Table(8, 2, weft.Sgd(1))
    before = np.array(table.local_weights)
    is_last = world.rank == world.size - 1
    good = np.ones((1, 2), np.float32)
    for ids, phrase in ((np.array([8]), "8"), (np.array([1.0]), "float64"), ([1], "list")):
        with pytest.raises(weft.InputError, match=phrase):
            table.plan(ids if is_last else np.array([1]))
    plan = table.plan(np.array([1]))
    for bad, kind, phrase in (
        (good.astype(np.float64), weft.InputError, "float64 with 2 axes"),
        (good * np.nan, weft.NumericError, "nan"),
    ):
        table.accumulate(plan, bad if is_last else good)
        with pytest.raises(kind, match=phrase):
            table.step()
    table.step()
    assert np.array_equal(table.local_weights, before)
    with pytest.raises(weft.InputError, match="optimizer is 'adam'"):
        weft.Table(8, 2, "adam")
    with pytest.raises(weft.InputError, match="Bags"):
        table.pool(plan, np.array([0, 1]))


@pytest.mark.parametrize("by_range", [False, True])
def test_push_and_pull(world, by_range):
    size, rank = world.size, world.rank
    whole = np.arange(10 * 6, dtype=np.int16).reshape(10, 2, 3)
    bounds = [10 * part // size for part in range(size + 1)]
    own = np.arange(bounds[rank], bounds[rank + 1]) if by_range else np.arange(rank, 10, size)
    exchange = weft.Exchange(bounds if by_range else 10)
    asked = [np.random.default_rng(other).integers(0, 10, 4 * other + 4) for other in range(size)]
    for ids in (asked[rank], exchange.plan(asked[rank])):
        assert np.array_equal(exchange.pull(ids, whole[own]), whole[asked[rank]])
        arrived, rows = exchange.push(ids, whole[asked[rank]])
        assert np.asarray(arrived).tolist() == [id for id in np.concatenate(asked) if id in own]
        assert np.array_equal(rows, whole[np.asarray(arrived)])


def test_increments_hold_stepped_rows_and_those_set_through_a_kept_array(world, folder):
    table, copy = (weft.Table(4000, 16, weft.Adagrad(), seed=seed) for seed in (1, 2))
    with weft.Checkpoints(folder, keep_last=0, incremental=True) as series:
        series.save(1, {"table": table})
        table.accumulate(table.plan(np.arange(3)), np.ones((3, 16), np.float32))
        table.step()
        series.save(2, {"table": table})
        assert weft.CheckpointReader(folder / "step-2").earlier_links == [folder / "step-1"]
        weights = np.asarray(table.local_weights)
        series.save(3, {"table": table})
        weights[-1] = 7
        series.save(4, {"table": table})
        assert series.flush() == series.restore_latest({"table": copy}) == 4
    assert np.array_equal(copy.local_weights, weights)
