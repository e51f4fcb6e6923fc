import gc

import pytest
import torch

import weft


def test_bf16_and_parameters_pass_without_a_copy(world):
    tensor = torch.nn.Parameter(torch.full((3,), 1.5, dtype=torch.bfloat16))
    world.all_reduce(tensor)
    assert tensor.tolist() == [1.5 * world.size] * 3
    table = weft.Table(4, 2, weft.Sgd(), initial_range=0)
    weights = torch.from_dlpack(table.local_weights).fill_(2)
    rows = torch.from_dlpack(table.lookup(table.plan(torch.tensor([3]))))
    del table
    gc.collect()
    assert weft.exact_sum(weights.T) == 16 and rows.tolist() == [[2, 2]]


@pytest.mark.parametrize(
    "dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2fnuz, torch.bool, torch.cdouble]
)
def test_types_in_checkpoints(world, folder, dtype):
    tensor = torch.arange(6).view(2, 3).to(dtype).T
    weft.save_checkpoint(folder / "c", {"t": tensor, "kind": dtype, "shape": tensor.shape})
    reader = weft.CheckpointReader(folder / "c")
    read = torch.from_dlpack(reader["t"])
    assert read.dtype is dtype is reader["kind"] and read.tolist() == tensor.tolist()
    assert reader["shape"] == (3, 2)


@pytest.mark.parametrize(
    "tensor",
    [
        torch.zeros(2, device="meta"),
        torch.zeros(2).to_sparse(),
        torch.zeros(2, dtype=torch.cfloat).conj(),
        torch.ones(1, dtype=torch.cfloat).conj().imag,
        torch.zeros(1).expand(2),
    ],
)
def test_tensors_that_are_not_their_memory_are_refused(world, tensor):
    with pytest.raises(weft.InputError):
        world.broadcast(tensor)
