import numpy as np
import pytest

import weft

KEYS = np.array([2**64 - 1, 0, 2**63, 5 << 32, 7, 8, 9], np.uint64)


def test_a_keyed_table_resumes_on_other_ranks(world, alone, folder):
    def make(group):
        return weft.KeyedTable(3, weft.Adam(0.1), group=group, admit_after=2, expire_after=9)

    def step(table, keys):
        table.accumulate(table.plan(keys), np.ones((len(keys), 3), np.float32))
        table.step()

    def rows_of(table, keys=KEYS):
        return np.array(table.lookup(table.plan(keys)))

    shared, resumed = make(world), make(alone)
    first = rows_of(shared)
    assert np.array_equal(first, rows_of(shared, KEYS.view(np.int64)))
    assert np.array_equal(first[4:], rows_of(shared, KEYS[4:].astype(np.uint32)))
    assert shared.count_keys() == (0, 0)
    step(shared, KEYS[[0, 1, 2, 0, 3]][world.rank :: world.size].copy())
    assert shared.count_keys() == (1, 3)
    weft.save_checkpoint(folder / "saved", {"t": shared})
    weft.load_checkpoint(folder / "saved", {"t": resumed}, group=alone)
    step(shared, KEYS[1:3][world.rank :: world.size].copy())
    step(resumed, KEYS[1:3])
    assert np.array_equal(rows_of(shared), rows_of(resumed))
    assert (rows_of(shared) < first).all(axis=1).tolist() == [True] * 3 + [False] * 4

    rows = weft.ItemList({"weight": ("float32", [3])})
    weft.reshard({"t": shared}, {"t": rows})
    assert np.array_equal(rows_of(shared, rows["keys"]), rows["weight"])
    assert sum(world.all_gather_values(len(rows))) == 3
    with pytest.raises(weft.InputError, match="capacity is 0"):
        weft.KeyedTable(3, weft.Sgd(), capacity=0)


def test_items_follow_their_placement_and_a_load_sizes_them(world, alone, folder):
    def make(group):
        def placement(items):
            return (np.asarray(items["x"])[:, 0] % group.size).astype(np.int32)

        return weft.ItemList(
            {"x": ("float64", [2]), "tag": "uint8"}, placement=placement, group=group
        )

    def expect_own_share(items):
        own = sorted(np.arange(7)[items.group.rank :: items.group.size], key=KEYS.__getitem__)
        assert np.asarray(items["keys"]).tolist() == KEYS[own].tolist()
        assert np.asarray(items["x"]).tolist() == [[at, at] for at in own]

    items = make(world)
    if world.rank == 0:
        items.resize(7)
        np.asarray(items["keys"])[:] = KEYS
        np.asarray(items["x"])[:] = np.arange(7)[:, None]
    weft.save_checkpoint(folder / "saved", {"p": items})
    items.migrate()
    expect_own_share(items)
    for group in (world, alone):
        loaded = make(group)
        weft.load_checkpoint(folder / "saved", {"p": loaded}, group=group)
        expect_own_share(loaded)
    held = np.asarray(items["keys"])
    kept = held.tolist()
    items.resize(1000)
    items.migrate(np.full(1000, -1, np.int32))
    assert len(items) == 0
    assert held.tolist() == kept


def test_mistakes_with_items_reach_all_ranks(world):
    def placement(items):
        if world.rank == world.size - 1:
            raise weft.InputError("no owner")
        return np.zeros(len(items), np.int32)

    items = weft.ItemList({}, placement=placement)
    with pytest.raises(weft.InputError, match="no owner"):
        items.migrate()
    with pytest.raises(weft.InputError, match="owners.*int32"):
        items.migrate(np.zeros(0, np.int64 if world.rank == 0 else np.int32))
    with pytest.raises(weft.InputError, match="no column 'x'"):
        items["x"]
    with pytest.raises(weft.InputError, match="float33"):
        weft.ItemList({"x": "float33"})
