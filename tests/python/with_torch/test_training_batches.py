import itertools
import random

import pytest
import torch

import weft


def plainly(tokens, end, reset_position_ids, reset_attention_mask, eod_mask_loss):
    """Megatron's rule, with the number of each input's sequence in place of a square mask."""
    inputs, targets = tokens[:, :-1], tokens[:, 1:]
    columns = torch.arange(inputs.shape[1]).expand_as(inputs)
    is_first = (columns == 0) | (inputs == end).roll(1, 1)
    firsts = (columns * is_first).cummax(1).values
    starts = (is_first if reset_attention_mask else columns == 0).flatten().nonzero().flatten()
    return {
        "inputs": inputs,
        "targets": targets,
        "position_ids": columns - firsts * reset_position_ids,
        "loss_mask": 1 - ((inputs == end) & eod_mask_loss).float(),
        "cu_seqlens": torch.cat([starts, torch.tensor([inputs.numel()])]).int(),
    }


@pytest.mark.parametrize("switches", list(itertools.product([False, True], repeat=3)))
def test_batches_follow_megatrons_rule(world, folder, switches):
    dice = random.Random(1)
    with world.together():
        if world.rank == 0:
            lines = ("".join(dice.choices("abc", k=dice.randint(1, 20))) for _ in range(40))
            (folder / "in.txt").write_text("\n".join(lines))
    tokens = weft.pack_dataset(folder / "in.txt", folder / "packed", tokenizer="bytes")
    names = ("reset_position_ids", "reset_attention_mask", "eod_mask_loss")
    options = dict(zip(names, switches, strict=True), for_training=True)
    for batch in weft.Loader(
        tokens, block_size=12, overlap=1, global_batch=7, microbatches=3, **options
    ):
        for number in (None, *batch.microbatches):
            rows = torch.from_dlpack(batch.tokens if number is None else batch.microbatch(number))
            given, expected = batch.for_training(number), plainly(rows.cpu(), 256, *switches)
            for name, values in expected.items():
                tensor = torch.from_dlpack(getattr(given, name))
                assert tensor.is_contiguous()
                torch.testing.assert_close(tensor.cpu(), values, rtol=0, atol=0)
            assert given.max_seqlen == max(expected["cu_seqlens"].diff().tolist(), default=0)
