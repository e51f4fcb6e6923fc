import gc

import pytest
import torch
from small_model import MICROBATCHES, Model, assert_equal, train
from torch.nn.utils.parametrizations import spectral_norm
from torch.optim import lr_scheduler

import weft
import weft.torch
from weft.torch import _shards

RULES = [
    ("AdamW", {}),
    ("AdamW", {"betas": (0.8, 0.9), "eps": 1e-3, "maximize": True}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("SGD", {}),
    ("SGD", {"momentum": 0.5, "dampening": 0.3}),
]


def groups_of(model):
    named = list(model.named_parameters())
    return [
        {"params": [entry for entry in named if entry[1].ndim == 2]},
        {"params": [entry for entry in named if entry[1].ndim == 1], "weight_decay": 0.0},
    ]


@pytest.mark.parametrize(("rule", "options"), RULES)
def test_it_follows_pytorch_under_a_schedule_of_rates_and_momenta(world, rule, options):
    models = []
    for library, clipping in ((torch.optim, {}), (weft.torch, {"max_norm": 0.5})):
        model = Model()
        optimizer = getattr(library, rule)(groups_of(model), lr=0.01, **options, **clipping)
        schedule = lr_scheduler.OneCycleLR(optimizer, [0.02, 0.05], total_steps=9)
        models.append(train(model, optimizer, range(8), schedule, 0.5))
    assert isinstance(optimizer, torch.optim.Optimizer) and optimizer.grad_norm > 0.5
    assert_equal(*models, 1e-6)
    assert torch.equal(model.unused.weight, Model().unused.weight)
    assert not torch.equal(model.rare.weight, Model().rare.weight)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("rule", ["AdamW", "SGD"])
def test_bits_depend_on_neither_ranks_nor_a_resume(world, alone, folder, rule, dtype):
    def make(group, **options):
        model = Model(0.3).to(dtype)
        optimizer = getattr(weft.torch, rule)(model.parameters(), 0.01, group=group, **options)
        schedule = lr_scheduler.MultiStepLR(optimizer, [2, 4])
        return {"model": model, "optimizer": optimizer, "schedule": schedule}

    def run(state, steps):
        return train(state["model"], state["optimizer"], steps, state["schedule"]), torch.rand(1)

    unbroken, draw = run(make(alone), range(6))
    first, second = make(world, send_early=True), make(alone)
    run(first, range(3))
    weft.save_checkpoint(folder / "c", first)
    weft.load_checkpoint(folder / "c", second, group=alone)
    for state in (first, second):
        model, own_draw = run(state, range(3, 6))
        assert_equal(model, unbroken)
        assert own_draw == draw
    assert not torch.equal(
        run(make(alone, seed=1), range(6))[0].first.weight, unbroken.first.weight
    )


def test_each_microbatch_of_each_step_has_its_own_random_numbers(world):
    optimizer = weft.torch.SGD(Model().parameters())
    draws = []
    for count in (3, 1, 4):
        draws += [torch.rand(1).item() for _ in optimizer.microbatches(count)]
        optimizer.step()
    assert len(set(sum(world.all_gather_values(draws), []))) == 8


def test_unfreezing_and_new_groups_keep_the_state(world, folder):
    def make(library):
        model = Model()
        named = [entry for entry in model.named_parameters() if "rare" not in entry[0]]
        return model, library.AdamW(named, 0.01)

    def widen(model, optimizer):
        model.frozen.requires_grad_(True)
        optimizer.add_param_group({"params": model.rare.named_parameters("rare"), "lr": 0.1})
        model.zero_grad()

    runs = [make(torch.optim), make(weft.torch)]
    for model, optimizer in runs:
        train(model, optimizer, range(2))
        widen(model, optimizer)
        train(model, optimizer, range(2, 4))
    assert_equal(runs[0][0], model, 1e-6)
    weft.save_checkpoint(folder / "c", {"model": model, "optimizer": optimizer})

    later, its_optimizer = make(weft.torch)
    state = {"model": later, "optimizer": its_optimizer}
    with pytest.raises(weft.InputError, match="more than its 1 parameter groups"):
        weft.load_checkpoint(folder / "c", state)
    its_optimizer.add_param_group({"params": later.rare.named_parameters("rare")})
    weft.load_checkpoint(folder / "c", state)
    later.frozen.requires_grad_(True)
    assert_equal(train(later, its_optimizer, [5]), train(model, optimizer, [5]))


@pytest.mark.parametrize(("rule", "options"), RULES)
@pytest.mark.parametrize("libraries", [(torch.optim, weft.torch), (weft.torch, torch.optim)])
def test_state_dicts_pass_to_and_from_pytorch(world, libraries, rule, options):
    models = Model(), Model()
    first, second = (
        getattr(library, rule)(groups_of(model), 0.01, **options)
        for library, model in zip(libraries, models, strict=True)
    )
    models[1].load_state_dict(train(models[0], first, range(3)).state_dict())
    second.load_state_dict(first.state_dict())
    assert_equal(train(models[1], second, range(3, 6)), train(models[0], first, range(3, 6)), 1e-6)


def test_a_failed_or_dropped_step_changes_nothing(world):
    model = Model()
    optimizer = weft.torch.AdamW(model.named_parameters())
    for m in optimizer.microbatches(2):
        (model(0, m) * (torch.inf if m else 1)).backward()
    with pytest.raises(weft.NumericError, match="sums to"):
        optimizer.step()
    for m in optimizer.microbatches(MICROBATCHES):
        model(0, m).backward()
    with pytest.raises(weft.InputError, match="call step"):
        next(optimizer.microbatches(1))
    optimizer.zero_grad()
    for m in optimizer.microbatches(MICROBATCHES):
        if m == MICROBATCHES - 1:
            break
    with pytest.raises(weft.InputError, match="missing"):
        optimizer.step()
    list(optimizer.microbatches(1))
    if world.rank == 0:
        model(0, 0).backward()
    with pytest.raises(weft.InputError, match="no microbatch handed over"):
        optimizer.step()
    with pytest.raises(weft.InputError, match="optimizer.microbatches"):
        optimizer.step()
    assert_equal(model, Model())
    fresh = Model()
    train(fresh, weft.torch.AdamW(fresh.named_parameters()), [0])
    assert_equal(train(model, optimizer, [0]), fresh)


def test_what_it_cannot_train_is_refused(world):
    with pytest.raises(weft.InputError, match="amsgrad"):
        weft.torch.AdamW(Model().parameters(), amsgrad=True)
    with pytest.raises(weft.InputError, match="'first.weight' is F64"):
        weft.torch.AdamW(Model().double().named_parameters())
    model = Model()
    optimizer = weft.torch.AdamW(model.named_parameters())
    model.bfloat16()
    with pytest.raises(weft.InputError, match="'first.weight' has other memory"):
        train(model, optimizer, [0])


def test_forgotten_optimizers_are_freed(world):
    for _ in range(3):
        gc.collect()
        weft.torch.SGD(Model().parameters())
    assert sum(group == world for _, _, group in _shards._made) <= 2


def test_a_resume_reports_what_would_change_the_bits(world, folder, warnings_of_all, monkeypatch):
    with world.together():
        if world.rank == 0:
            (folder / "ids").write_bytes(bytes(range(1, 250)))
    tokens = weft.Tokens(folder / "ids", dtype="uint8")

    def make(microbatches):
        model = Model()
        loader = weft.Loader(tokens, block_size=2, global_batch=20, microbatches=microbatches)
        return {"model": model, "optimizer": weft.torch.AdamW(model.parameters()), "loader": loader}

    state = make(MICROBATCHES)
    train(state["model"], state["optimizer"], [0])
    weft.save_checkpoint(folder / "c", state)
    weft.load_checkpoint(folder / "c", state)
    train(state["model"], state["optimizer"], [1])
    assert warnings_of_all() == ""

    monkeypatch.setattr(torch, "__version__", "1.0")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "Z")
    state = make(10)
    weft.load_checkpoint(folder / "c", state)
    list(state["optimizer"].microbatches(4))
    said = warnings_of_all()
    for phrase in ("torch version", "threads (1)", "instruction set", "size (4)", "5 microbatches"):
        assert phrase in said
    assert "takes only 4" in said


@pytest.mark.parametrize("kind", ["batch", "spectral"])
def test_buffers_that_microbatches_change_are_refused(world, folder, kind):
    torch.manual_seed(0)
    model = torch.nn.BatchNorm1d(2) if kind == "batch" else spectral_norm(torch.nn.Linear(2, 2))
    optimizer = weft.torch.SGD(model.parameters())
    state = {"model": model, "optimizer": optimizer}

    def step():
        for m in optimizer.microbatches(2):
            model(torch.randn(4, 2) + m).sum().backward()
        optimizer.step()

    weft.save_checkpoint(folder / "c", state, unequal="first_rank")
    weft.load_checkpoint(folder / "c", state)
    with weft.Checkpoints(folder / "run") as series:
        series.restore_latest(state)
    model.eval()
    step()
    model.train()
    with pytest.raises(weft.InputError, match="microbatches change the buffer 'model"):
        step()
    weft.save_checkpoint(folder / "c", state, unequal="first_rank")
    step()


def test_draws_between_steps_resume(world, folder):
    optimizer = weft.torch.SGD(Model().parameters())
    list(optimizer.microbatches(2))
    optimizer.step()
    torch.rand(1)
    weft.save_checkpoint(folder / "c", {"optimizer": optimizer})
    draw = torch.rand(1)
    weft.load_checkpoint(folder / "c", {"optimizer": optimizer})
    assert torch.rand(1) == draw


def test_two_optimizers_share_a_backward_pass(world):
    model, whole = Model(), Model()
    parameters = list(model.parameters())
    optimizers = weft.torch.SGD(parameters[:2]), weft.torch.SGD(parameters[2:])
    for m, _ in zip(*(one.microbatches(MICROBATCHES) for one in optimizers), strict=True):
        model(0, m).backward()
    for optimizer in optimizers:
        optimizer.step()
    assert_equal(model, train(whole, weft.torch.SGD(whole.parameters()), [0]))


def test_a_state_dict_of_a_fresh_optimizer_is_filled(world, folder):
    models = Model(), Model()
    saved, fresh = (torch.optim.Adam(model.parameters(), 0.01) for model in models)
    models[1].load_state_dict(train(models[0], saved, range(2)).state_dict())
    weft.save_checkpoint(folder / "c", {"it": saved.state_dict()})
    state = {"it": fresh.state_dict()}
    weft.load_checkpoint(folder / "c", state)
    fresh.load_state_dict(state["it"])
    assert_equal(train(models[1], fresh, [2]), train(models[0], saved, [2]))


def test_parameters_that_lie_unaligned_as_in_a_mapped_file(world, folder):
    def unaligned():
        model = Model()
        for parameter in model.parameters():
            data = bytearray(b"." + parameter.detach().numpy().tobytes())
            parameter.data = torch.frombuffer(data, dtype=torch.float32, offset=1).view_as(
                parameter
            )
        return model

    models = Model(), unaligned()
    assert_equal(*(train(one, weft.torch.SGD(one.parameters()), [0]) for one in models), 1e-6)
    weft.save_checkpoint(folder / "c", {"model": models[1]})
    weft.load_checkpoint(folder / "c", {"model": (fresh := unaligned())})
    assert_equal(fresh, models[1])


def test_overlap_takes_the_last_gradients_during_backward(world):
    model = Model()
    optimizer = weft.torch.SGD(model.parameters(), send_early=True)
    taken = []
    for m in optimizer.microbatches(2 * world.size):
        model(0, m).backward()
        taken.append(model.last.bias.grad is None)
    optimizer.step()
    assert taken == [False, True]
