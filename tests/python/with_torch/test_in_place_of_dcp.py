import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from small_model import Model, assert_equal, train
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import weft
import weft.torch

pytestmark = pytest.mark.usefixtures("process_group")


@pytest.fixture(scope="module")
def grid(world):
    return weft.Mesh({"dp": -1, "tp": 2 - world.size % 2})


@pytest.fixture(scope="module")
def mesh(grid, process_group):
    return weft.torch.device_mesh(grid)


def mlp(seed=0):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(5, 8), nn.ReLU(), nn.Linear(8, 2))


def with_tensor_parallelism(model, mesh):
    return parallelize_module(model, mesh["tp"], {"0": ColwiseParallel(), "2": RowwiseParallel()})


def take_step(model, optimizer):
    optimizer.zero_grad()
    model(torch.arange(10.0).view(2, 5)).square().sum().backward()
    optimizer.step()


def full(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def assert_same_values(one, other, **tolerances):
    for ours, theirs in zip(one.parameters(), other.parameters(), strict=True):
        torch.testing.assert_close(full(ours), full(theirs), **tolerances)


def test_the_process_group_has_the_same_ranks(world, grid, mesh):
    assert (dist.get_rank(), dist.get_world_size()) == (world.rank, world.size)
    assert mesh.get_local_rank("tp") == grid["tp"].rank
    total = torch.ones(1)
    dist.all_reduce(total, group=mesh.get_group("dp"))
    assert total == grid["dp"].size


@pytest.mark.parametrize("kind", ["fsdp", "tp", "fsdp over tp", "ddp"])
def test_a_fresh_model_and_optimizer_resume_in_another_sharding(world, mesh, folder, kind):
    def make(seed, kind):
        model = with_tensor_parallelism(mlp(seed), mesh) if "tp" in kind else mlp(seed)
        model = fully_shard(model, mesh=mesh["dp"]) if "fsdp" in kind else model
        model = nn.parallel.DistributedDataParallel(model) if kind == "ddp" else model
        return {"model": model, "optimizer": torch.optim.AdamW(model.parameters(), 0.1 + seed)}

    saved, same, plain = make(0, kind), make(1, kind), make(2, "plain")
    take_step(**saved)
    weft.save_checkpoint(folder / "c", saved)
    for state in (same, plain):
        assert not weft.load_checkpoint(folder / "c", state).not_requested
        assert_same_values(state["model"], saved["model"], rtol=0, atol=0)
    for state in (saved, same, plain):
        take_step(**state)
    assert_same_values(same["model"], saved["model"], rtol=0, atol=0)
    assert_same_values(plain["model"], saved["model"])


def test_placements(world, mesh, folder):
    whole = torch.arange(35.0).view(5, 7)
    choices = [Replicate(), Shard(0), Shard(1)]
    tensors = {
        f"{first}{second}": distribute_tensor(whole, mesh, [first, second], src_data_rank=None)
        for first in [*choices, _StridedShard(1, split_factor=2)]
        for second in choices
    }
    weft.save_checkpoint(folder / "c", tensors)
    reader = weft.CheckpointReader(folder / "c", group=world)
    zeros = {key: torch.zeros_like(tensor) for key, tensor in tensors.items()}
    reader.load(zeros)
    for key, tensor in tensors.items():
        assert torch.equal(torch.from_dlpack(reader[key]), whole), key
        assert torch.equal(zeros[key].to_local(), tensor.to_local())
    partial = DTensor.from_local(whole, mesh, [Partial(), Replicate()])
    with pytest.raises(weft.InputError, match="'p' is a partial sum"):
        weft.save_checkpoint(folder / "c", {"p": partial})
    with pytest.raises(weft.InputError):
        world.all_reduce(partial)


class AppState:
    def __init__(self, model):
        self.model, self.optimizer = model, torch.optim.AdamW(model.parameters(), 0.1)

    def state_dict(self):
        return dict(
            zip(("model", "optimizer"), get_state_dict(self.model, self.optimizer), strict=True)
        )

    def load_state_dict(self, state):
        set_state_dict(
            self.model,
            self.optimizer,
            model_state_dict=state["model"],
            optim_state_dict=state["optimizer"],
        )


def test_checkpoints_pass_to_and_from_dcp(world, mesh, folder):
    first, second, third = (AppState(fully_shard(mlp(seed), mesh=mesh["dp"])) for seed in range(3))
    take_step(first.model, first.optimizer)
    dcp.save({"app": first}, checkpoint_id=folder / "a")
    weft.load_checkpoint(folder / "a", {"app": second})
    weft.save_checkpoint(folder / "b", {"app": second})
    weft.convert_checkpoint(folder / "b", folder / "c", to="dcp")
    dcp.load({"app": third}, checkpoint_id=folder / "c")
    ours = mlp(3)
    optimizer = weft.torch.AdamW(ours.named_parameters())
    weft.load_checkpoint(folder / "a", {"app": {"model": ours, "optimizer": optimizer}})
    for _ in optimizer.microbatches(1):
        ours(torch.arange(10.0).view(2, 5)).square().sum().backward()
    optimizer.step()
    for app in (first, second, third):
        take_step(app.model, app.optimizer)
        assert_same_values(app.model, first.model, rtol=0, atol=0)
    assert_same_values(ours, first.model)


def test_a_file_of_torch_save(world, folder):
    saved, fresh = Model(), Model()
    optimizers = [torch.optim.Adam(model.parameters(), 0.01) for model in (saved, fresh)]
    train(saved, optimizers[0], range(2))
    with world.together():
        if world.rank == 0:
            torch.save(
                {"model": saved.state_dict(), "adam": optimizers[0].state_dict()}, folder / "a.pt"
            )
    weft.load_checkpoint(folder / "a.pt", {"model": fresh, "adam": optimizers[1]})
    assert_equal(train(fresh, optimizers[1], [2]), train(saved, optimizers[0], [2]))


def test_an_optimizer_with_other_parameters_is_refused(world, folder):
    model, other = mlp(), Model()
    optimizer = torch.optim.Adam(model.named_parameters())
    take_step(model, optimizer)
    weft.save_checkpoint(folder / "c", {"optimizer": optimizer})
    with pytest.raises(weft.InputError, match="saved with the parameter '0.bias'"):
        weft.load_checkpoint(
            folder / "c", {"optimizer": torch.optim.Adam(other.named_parameters())}
        )


def test_wefts_optimizer_over_tensor_parallelism(world, grid, mesh, folder):
    model, plain = with_tensor_parallelism(mlp(), mesh), mlp()
    ours = weft.torch.AdamW(
        model.named_parameters(), 0.1, max_norm=1, group=grid["dp"], model_parallel=grid["tp"]
    )
    theirs = weft.torch.AdamW(plain.named_parameters(), 0.1, max_norm=1)
    for one, optimizer in ((model, ours), (plain, theirs)) * 2:
        for m in optimizer.microbatches(3):
            one(torch.arange(10.0).view(2, 5) - m).square().sum().backward()
        optimizer.step()
    assert ours.grad_norm == pytest.approx(theirs.grad_norm, rel=1e-5)
    assert_same_values(model, plain)
    weft.save_checkpoint(folder / "c", {"model": model, "optimizer": ours})
    weft.load_checkpoint(folder / "c", {"model": plain, "optimizer": theirs})
    assert_same_values(model, plain, rtol=0, atol=0)
