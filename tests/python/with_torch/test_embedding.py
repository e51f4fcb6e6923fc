import pytest
import torch
from torch import nn

import weft
import weft.torch

ROWS, DIM = 17, 4
WEIGHT = torch.randn(ROWS, DIM, generator=torch.Generator().manual_seed(0))


def whole(module):
    weight = torch.empty(ROWS, DIM)
    weft.reshard({"it": module}, {"it": {"weight": weight}})
    return weight


class Recommender(nn.Module):
    def __init__(self, items, tags):
        super().__init__()
        torch.manual_seed(0)
        self.items, self.tags, self.top = items, tags, nn.Linear(DIM, 1)
        for module in (items, tags):
            module.load_state_dict({"weight": WEIGHT})

    def forward(self, step, microbatch):
        dice = torch.Generator().manual_seed(9 * step + microbatch)
        ids = torch.randint(ROWS, (2, 3), generator=dice)
        x = self.items(ids).relu_().sum(1)
        self.items(ids + 0)  # with no backward pass
        if microbatch % 2:
            x = x * self.tags(ids.int())
        return self.top(x).square().mean()


def train(model, optimizer, steps):
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for step in steps:
        optimizer.zero_grad()
        for m in optimizer.microbatches(3) if hasattr(optimizer, "microbatches") else range(3):
            model(step, m).backward()
        optimizer.step()
        schedule.step()
    return model


def make(rule, **options):
    modules = (
        kind(ROWS, DIM, rule, **options) for kind in (weft.torch.Embedding, weft.torch.EmbeddingBag)
    )
    return Recommender(*modules)


def test_uneven_lookups_follow_pytorch(world):
    plain = Recommender(nn.Embedding(ROWS, DIM), nn.EmbeddingBag(ROWS, DIM))
    train(plain, torch.optim.SGD(plain.parameters(), 0.1), range(4))
    model = make(weft.Sgd(0.1))
    train(model, weft.torch.SGD(model.named_parameters(), 0.1), range(4))
    assert not torch.equal(plain.tags.weight, WEIGHT)
    for name in ("items", "tags"):
        torch.testing.assert_close(whole(getattr(model, name)), getattr(plain, name).weight.data)
    torch.testing.assert_close(model.top.weight, plain.top.weight)


def test_bits_do_not_depend_on_the_ranks(world, alone, folder):
    # The first rank makes every lookup of the second model, which all ranks have a copy of.
    models = make(weft.Adam(0.1)), make(weft.Adam(0.1), group=alone, replicas=world)
    train(models[0], weft.torch.AdamW(models[0].named_parameters(), 0.1), range(3))
    top = weft.torch.AdamW(models[1].top.named_parameters(), 0.1, group=alone)
    for step in range(3):
        for m in top.microbatches(3 if world.rank == 0 else 1):
            if world.rank == 0:
                models[1](step, m).backward()
        top.param_groups[0]["lr"] = 0.1 * 0.5**step
        top.step()
        for module in (models[1].items, models[1].tags):
            module.table.set_rate(0.1 * 0.5**step)
            module.step()
    for name, model in zip("ab", models, strict=True):
        weft.save_checkpoint(folder / name, {"model": model}, unequal="first_rank")
    assert weft.diff_checkpoints(folder / "a", folder / "b") == {}
    assert weft.CheckpointReader(folder / "a").tensors["model.items.weight"].shape == (ROWS, DIM)
    fresh = make(weft.Adam(0.1))
    weft.load_checkpoint(folder / "a", {"model": fresh})
    assert torch.equal(whole(fresh.tags), whole(models[0].tags))


@pytest.mark.parametrize(
    ("mode", "weights", "last"),
    [
        ("sum", "none", True),
        ("mean", "none", False),
        ("max", "none", False),
        ("sum", "fixed", False),
        ("sum", "trained", True),
    ],
)
def test_bags(world, mode, weights, last):
    ids, offsets = torch.tensor([3, 3, 0, 16, 5]), torch.tensor([0, 0, 2, 5][: 3 + last])
    results = []
    plain = nn.EmbeddingBag(ROWS, DIM, mode=mode, include_last_offset=last)
    sharded = weft.torch.EmbeddingBag(ROWS, DIM, weft.Sgd(1), mode=mode, include_last_offset=last)
    for module in (plain, sharded):
        module.load_state_dict({"weight": WEIGHT})
        factors = (
            None if weights == "none" else torch.arange(5.0, requires_grad=weights == "trained")
        )
        rows = module(ids, offsets, factors)
        rows.sum().backward()  # whose gradient has strides of zero
        results.append((rows, factors.grad if weights == "trained" else None))
    sharded.step(1 / world.size)
    torch.testing.assert_close(*results)
    torch.testing.assert_close(whole(sharded), WEIGHT - plain.weight.grad)


def test_an_evaluation_of_uneven_length(world, folder):
    module = weft.torch.Embedding(ROWS, DIM, weft.Sgd())
    module.load_state_dict({"weight": WEIGHT})
    with torch.no_grad():
        for id in range(world.rank + 1):
            assert torch.equal(module(torch.tensor(id)), WEIGHT[id])
    weft.torch.finish_lookups()
    module(torch.tensor([1])).sum().backward()
    with pytest.raises(weft.InputError, match="call step"):
        weft.save_checkpoint(folder / "c", {"module": module})


def test_a_resume_keeps_the_tables_rates_whatever_the_first_rate(world, folder):
    states = []
    for rate in (0.1, 0.2):
        model = make(weft.Sgd(0.1))
        states.append({"model": model, "optimizer": weft.torch.SGD(model.named_parameters(), rate)})
    weft.save_checkpoint(folder / "c", states[0])
    weft.load_checkpoint(folder / "c", states[1])
    stale = model.state_dict()
    assert torch.equal(*(whole(train(**state, steps=[0]).items) for state in states))
    with pytest.raises(RuntimeError, match="no copy of a table"):
        model.load_state_dict(stale)


def test_an_increment_of_a_module_holds_only_the_rows_that_were_trained(world, folder):
    module = weft.torch.Embedding(20_000, 16, weft.Sgd())
    module.load_state_dict({"weight": torch.ones(20_000, 16)})
    with weft.Checkpoints(folder, incremental=True) as series:
        series.save(1, {"module": module})
        module(torch.arange(5)).sum().backward()
        module.step()
        module.load_state_dict(module.state_dict())
        series.save(2, {"module": module})
    base, increment = (
        sum(file.stat().st_size for file in series_step.iterdir())
        for series_step in (folder / "step-1", folder / "step-2")
    )
    assert increment < base / 20


def test_modules_without_a_size_take_any_keys(world, folder):
    def make():
        return weft.torch.EmbeddingBag(None, DIM, weft.Sgd(1.0), mode="sum", initial_range=0)

    module, restored = make(), make()
    keys = torch.tensor([[-1, 2**62], [-1, -1]])
    with torch.no_grad():
        module(keys + 5)
    module(keys).sum().backward()
    module.step()
    assert module.table.count_keys() == (2, 0)
    weft.save_checkpoint(folder / "saved", {"it": module})
    weft.load_checkpoint(folder / "saved", {"it": restored})
    assert restored(keys)[:, 0].tolist() == [-4 * world.size, -6 * world.size]
