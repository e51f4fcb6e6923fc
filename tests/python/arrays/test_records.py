"""Packing tables, and loading their records."""

import numpy as np
import pytest

import weft

COUNT = 50


@pytest.fixture
def records(world, folder):
    if world.rank == 0:
        rows = (f"u{n};{n};{n},5;{'|'.join(['7'] * (n % 3))}\n" for n in range(COUNT))
        (folder / "in.csv").write_text("userId;n;rating;tags\n" + "".join(rows) + "last;;1,5;\n")
    world.barrier()
    columns = {"user=userId": "key", "n": "int", "rating": "float", "tags": "key-list"}
    return weft.pack_records(folder / "in.csv", folder / "data", columns, skip_bad_lines=True)


def numbers_in(batch):
    n = np.from_dlpack(batch["n"])
    assert len(batch) == len(n)
    assert np.from_dlpack(batch["user"]).tolist() == [weft.record_key(f"u{one}") for one in n]
    assert np.array_equal(np.from_dlpack(batch["rating"]), n + np.float32(0.5))
    assert np.from_dlpack(batch.offsets("tags")).tolist() == [0, *np.cumsum(n % 3)]
    assert np.from_dlpack(batch["tags"]).tolist() == [weft.record_key(7)] * sum(n % 3)
    return n.tolist()


def test_reading_and_splitting(records):
    assert records.columns == {"user": "key", "n": "int", "rating": "float", "tags": "key-list"}
    training, held_out = records.split(0.2)
    assert (len(training), len(held_out)) == (40, 10)
    assert sorted([*training.read("n"), *held_out.read("n")]) == list(range(COUNT))
    assert np.array_equal(np.diff(held_out.read_offsets("tags")), held_out.read("n") % 3)
    assert records.slice(0, 0).read("user").dtype == np.uint64
    with pytest.raises(weft.InputError, match="did you mean 'rating'"):
        records.read("ratings")


def test_kept_batches_are_those_of_one_rank_and_resume(world, alone, folder, records):
    options = {"global_batch": 12, "epochs": 2, "seed": 3}
    expected = [numbers_in(one) for one in weft.RecordLoader(records, **options, group=alone)]
    loader = weft.RecordLoader(folder / "data", **options, microbatches=3)
    batches = [next(loader), next(loader)]
    weft.save_checkpoint(folder / "saved", {"loader": loader})
    loader = weft.RecordLoader(records, **options, microbatches=3)
    weft.load_checkpoint(folder / "saved", {"loader": loader})
    batches += loader
    assert loader.step == loader.total_steps == len(expected)
    for batch, numbers in zip(batches, expected, strict=True):
        own = [n for m in batch.microbatches for n in numbers_in(batch.microbatch(m))]
        assert own == numbers_in(batch)
        assert sum(world.all_gather_values(own), []) == numbers
    with pytest.raises(weft.InputError, match="no list 'n'; it has: tags"):
        batches[0].offsets("n")
