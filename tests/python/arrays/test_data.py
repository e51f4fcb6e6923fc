import gc

import numpy as np
import pytest

import weft


@pytest.fixture
def ids(world, folder):
    """Files of the ids from 0, and from 1000."""
    with world.together():
        if world.rank == 0:
            np.save(folder / "low.npy", np.arange(600, dtype=np.uint16))
            np.save(folder / "high.npy", np.arange(1000, 1600, dtype=np.uint16))
    return folder / "low.npy", folder / "high.npy"


def test_microbatches_do_not_depend_on_the_ranks(world, alone, ids):
    options = {"block_size": 5, "global_batch": 14, "microbatches": 3, "seed": 1}
    shared = list(weft.Loader(ids[0], **options))
    whole = list(weft.Loader(str(ids[0]), group=alone, **options))
    gc.collect()
    assert len(shared) == 9
    assert sorted(np.concatenate([batch.tokens for batch in whole]).flat) == list(range(600))
    for own, batch in zip(shared, whole, strict=True):
        assert sum(world.all_gather_values(list(own.microbatches)), []) == [0, 1, 2]
        for number in own.microbatches:
            assert np.array_equal(own.microbatch(number), batch.microbatch(number))
    with pytest.raises(weft.InputError, match="no microbatch 3"):
        shared[0].microbatch(3)


def test_an_array_outlives_its_batch_and_loader(alone, ids):
    loader = weft.Loader(ids[0], block_size=4, global_batch=2, shuffle=False, group=alone)
    first = np.from_dlpack(next(loader).tokens)
    assert sum(len(batch.tokens) for batch in loader) == 148
    del loader
    alone.barrier()
    assert first.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_mix_resumes_on_other_ranks(world, alone, folder, ids):
    def make(group):
        mix = {ids[0]: 3, weft.Tokens(ids[1], group=group): 1}
        return weft.Loader(mix, block_size=2, global_batch=8, steps=5, group=group)

    loader, single = make(world), make(alone)
    loader.seek(2)
    weft.save_checkpoint(folder / "c", {"loader": loader})
    weft.load_checkpoint(folder / "c", {"loader": single}, group=alone)
    assert (single.step, single.total_steps) == (2, 5)
    for own, batch in zip(loader, single, strict=True):
        rows = np.asarray(batch.tokens)
        assert (rows[:, 0] >= 1000).sum() == 2
        assert np.array_equal(own.tokens, rows[own.first_sample % 8 :][: len(own.tokens)])


def test_packing(world, folder):
    with world.together():
        if world.rank == 0:
            (folder / "in.txt").write_text("ab\ncd\n")
    tokens = weft.pack_dataset(folder / "in.txt", folder / "packed", tokenizer="bytes")
    assert tokens.read(0, len(tokens)).tolist() == [97, 98, 256, 99, 100, 256]
    assert (tokens.id_count, tokens.separator, tokens.decode([99, 100])) == (257, 256, "cd")
    assert [len(part) for part in tokens.split(0.5)] == [3, 3]
    with pytest.raises(weft.InputError):
        tokens.read(5, 2**40)


def test_walks(world, folder):
    with world.together():
        if world.rank == 0:
            (folder / "edges.csv").write_text("w;one;other\n2;a;b\n0;a;c\n")
    options = {"walks": 2, "length": 3, "weighted": True, "columns": ("one", "other", "w")}
    tokens = weft.pack_walks(folder / "edges.csv", folder / "walks", **options)
    walks = tokens.decode(tokens.read(0, len(tokens)).tolist()).splitlines()
    assert sorted(walks) == ["a b a", "a b a", "b a b", "b a b", "c", "c"]
    with pytest.raises(weft.InputError, match="q is 0"):
        weft.pack_walks(folder / "edges.csv", folder / "other", q=0, header=True)


def test_bad_input_on_one_rank_reaches_all(world, folder, ids):
    size = "4" if world.rank == world.size - 1 else 4
    with pytest.raises(weft.InputError, match="block_size cannot be '4'"):
        weft.Loader(ids[0], block_size=size, global_batch=1)
    with pytest.raises(weft.InputError, match="the data is 7"):
        weft.Loader(7, block_size=4, global_batch=1)
    with pytest.raises(weft.Error, match="absent"):
        weft.Loader(folder / "absent\udcff", block_size=4, global_batch=1)


def test_litgpt_order(world, alone, folder):
    with world.together():
        if world.rank == 0:
            (folder / "in.txt").write_text("abcdefg\n")
    weft.pack_dataset(folder / "in.txt", folder / "packed", tokenizer="bytes")
    loader = weft.Loader.in_litgpt_order(
        folder / "packed", block_size=2, batch_size=2, shuffle=False, group=alone
    )
    assert np.asarray(next(loader).tokens).tolist() == [[97, 98], [99, 100]]
