import gc

import numpy as np
import pytest

import weft


@pytest.fixture
def sources(world, folder):
    """Files of 50 ids from 0, from 1000 and from 2000."""
    paths = [folder / f"{number}.npy" for number in range(3)]
    with world.together():
        if world.rank == 0:
            for number, path in enumerate(paths):
                np.save(path, np.arange(50, dtype=np.uint16) + 1000 * number)
    return paths


def steps_of(world, loader):
    steps = {}
    for batch in loader:
        steps[loader.step - 1] = sum(world.all_gather_values(np.ravel(batch.tokens).tolist()), [])
    return steps


def test_prompts_packed_in_rows_have_no_loss(world, folder):
    with world.together():
        if world.rank == 0:
            (folder / "in.jsonl").write_text('{"q": "ab", "a": "c"}\n{"q": "d", "a": "e"}\n')
    options = {"tokenizer": "bytes", "field": "a", "prompt_field": "q", "row_length": 9}
    tokens = weft.pack_dataset(folder / "in.jsonl", folder / "rows", **options)
    assert tokens.row_length == 9
    batch = next(
        weft.Loader(tokens, block_size=9, global_batch=world.size, steps=1, for_training=True)
    )
    arrays = batch.for_training()
    assert np.ravel(arrays.targets).tolist() == [*b"bc", 256, *b"de", 256, 256, 256]
    assert np.ravel(arrays.loss_mask).tolist() == [0, 1, 1, 0, 1, 1, 0, 0]
    assert np.ravel(arrays.position_ids).tolist() == [0, 1, 2, 3, 0, 1, 2, 0]
    assert np.ravel(arrays.cu_seqlens).tolist() == [0, 4, 7, 8]


def test_a_resumed_run_takes_a_stage_a_source_and_a_skip(world, folder, sources):
    web, code, math = sources

    def resume(**plan):
        loader = weft.Loader(
            {web: 1, code: 1}, block_size=1, global_batch=2, steps=7, shuffle=False, **plan
        )
        if (folder / "c").exists():
            weft.load_checkpoint(folder / "c", {"loader": loader})
        return loader

    loader = resume()
    loader.seek(2)
    weft.save_checkpoint(folder / "c", {"loader": loader})
    stages = {5: weft.Tokens(code), 2: {str(web): 1, math: 1}}
    loader = resume(stages=stages, skip=[range(3, 4), range(6, 9)])
    assert (loader.step, loader.total_steps) == (2, 6)
    assert steps_of(world, loader) == {2: [2, 2000], 4: [4, 2002], 5: [1002, 1003]}
    weft.save_checkpoint(folder / "c", {"loader": loader})
    assert steps_of(world, resume(stages=stages, skip=range(3, 4))) == {6: [1004, 1005]}
    with pytest.raises(weft.InputError, match="stages differ from step 2.*at step 6"):
        resume(skip=range(3, 4))
    with pytest.raises(weft.InputError, match="skips step 3"):
        resume(stages=stages)


def test_whole_steps(world, sources):
    def run(epochs):
        options = {"block_size": 5, "global_batch": 4, "whole_steps": True}
        return list(steps_of(world, weft.Loader(sources[0], epochs=epochs, **options)).values())

    assert run(1) == run(2)[:3]


def test_training_arrays_outlive_their_batch_and_loader(alone, sources):
    options = {"block_size": 4, "global_batch": 2, "shuffle": False, "group": alone}
    loader = weft.Loader(sources[0], microbatches=2, for_training=True, end_token=5, **options)
    batch = next(loader)
    whole, cu_seqlens = batch.for_training(), np.from_dlpack(batch.for_training(1).cu_seqlens)
    with pytest.raises(weft.InputError, match="no microbatch 2"):
        batch.for_training(2)
    assert len(list(loader)) == 5
    del batch, loader
    gc.collect()
    alone.barrier()
    assert np.asarray(whole.inputs).tolist() == [[0, 1, 2], [4, 5, 6]]
    assert np.asarray(whole.targets).tolist() == [[1, 2, 3], [5, 6, 7]]
    assert np.asarray(whole.position_ids).tolist() == [[0, 1, 2], [0, 1, 0]]
    assert np.asarray(whole.loss_mask).tolist() == [[1, 1, 1], [1, 0, 1]]
    assert (np.asarray(whole.cu_seqlens).tolist(), whole.max_seqlen) == ([0, 3, 5, 6], 3)
    assert (cu_seqlens.tolist(), cu_seqlens.dtype) == ([0, 2, 3], np.int32)
    with pytest.raises(weft.InputError, match="for_training=True"):
        next(weft.Loader(sources[0], **options)).for_training()


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"skip": [(3, 5)]}, "give ranges of steps"),
        ({"skip": range(0, 9, 2)}, "give ranges of steps"),
        ({"skip": range(5, 3)}, "cannot skip -2 steps from step 5"),
        ({"skip": range(2**70)}, "skip cannot be"),
        ({"stages": [1]}, "a dict of mixes by their first step"),
        ({"stages": {"1": "a"}}, "a dict of mixes by their first step"),
        ({"stages": {4: 0.5}}, "the stage from step 4 is 0.5"),
        ({"stages": {4: {}}}, "stage from step 4.*weight above 0"),
        ({"for_training": True}, "give it as end_token"),
    ],
)
def test_a_bad_option_on_one_rank_reaches_all(world, sources, bad, message):
    options = bad if world.rank == world.size - 1 else {}
    with pytest.raises(weft.InputError, match=message):
        weft.Loader(sources[0], block_size=2, global_batch=1, **options)
