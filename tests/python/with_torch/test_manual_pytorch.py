"""The PyTorch that the manual quotes."""

import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

import weft
import weft.torch

pytestmark = pytest.mark.usefixtures("in_folder", "process_group")


def make_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Embedding(257, 4), nn.Linear(4, 257))


def loss_of(model, tokens):
    return nn.functional.cross_entropy(model(tokens[:, :-1]).transpose(1, 2), tokens[:, 1:])


def with_ddp(batches):
    model = DistributedDataParallel(make_model())
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)

    for tokens in batches:  # this rank's, from a DistributedSampler
        optimizer.zero_grad()
        loss_of(model, tokens).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
    return model.module


def with_weft(steps):
    model = make_model()
    optimizer = weft.torch.AdamW(model.named_parameters(), lr=3e-4, max_norm=1.0)
    loader = weft.Loader("packed", block_size=129, global_batch=48, microbatches=12, steps=steps)

    for batch in loader:
        for m in optimizer.microbatches(12):
            tokens = torch.from_dlpack(batch.microbatch(m))
            (loss_of(model, tokens) / 12).backward()
        optimizer.step()
    return model


def test_a_job_that_moves_from_ddp_learns_the_same():
    weft.pack_dataset(__file__, "packed", tokenizer="bytes")
    loader = weft.Loader("packed", block_size=129, global_batch=48, steps=3)
    before = with_ddp(torch.from_dlpack(batch.tokens) for batch in loader).state_dict()
    torch.testing.assert_close(with_weft(3).state_dict(), before)
    assert not torch.allclose(make_model()[1].bias, before["1.bias"], atol=1e-4)


def test_a_job_that_moves_from_dcp_keeps_its_checkpoints():
    old = make_model()
    old_optimizer = torch.optim.AdamW(old.parameters())
    loss_of(old, torch.tensor([[1, 2]])).backward()
    old_optimizer.step()
    parts = get_state_dict(old, old_optimizer)
    dcp.save(dict(zip(("model", "optimizer"), parts, strict=True)), checkpoint_id="from-dcp")

    mesh = weft.torch.device_mesh(weft.Mesh({"dp": -1}))
    model = fully_shard(make_model(), mesh=mesh)
    optimizer = torch.optim.AdamW(model.parameters())

    state = {"model": model, "optimizer": optimizer}
    weft.load_checkpoint("from-dcp", state)  # in place of dcp.load
    weft.save_checkpoint("saved", state)  # in place of dcp.save

    weft.convert_checkpoint(
        "saved", "exported", to="hf", include=["model.*"], rename={"model.*": "*"}
    )
    assert torch.equal(torch.from_dlpack(weft.CheckpointReader("exported")["1.bias"]), old[1].bias)

    model = make_model()
    optimizer = weft.torch.AdamW(model.named_parameters())
    weft.load_checkpoint("from-dcp", {"model": model, "optimizer": optimizer})
    assert torch.equal(model[1].bias, old[1].bias)
    torch.testing.assert_close(optimizer.state_dict()["state"], old_optimizer.state_dict()["state"])


def test_embedding_modules():
    items = weft.torch.EmbeddingBag(50_000, 64, weft.RowwiseAdagrad(0.05), mode="sum")
    users = weft.torch.Embedding(None, 64, weft.Adagrad(0.05), admit_after=2, capacity=10**8)
    assert items(torch.tensor([[1, 2]])).shape == users(torch.tensor([-(2**62)])).shape == (1, 64)
