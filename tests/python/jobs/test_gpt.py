"""examples/python/train_gpt.py, at a small size."""

import os
import re
import runpy
import signal

import pytest
from launching import BUILD, ROOT, command, finish, run, signal_ranks, started

torch = pytest.importorskip("torch")

EXAMPLE = ROOT / "examples/python/train_gpt.py"
STEPS = 24
# As users have it: the number of threads is left to Weft.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}


def weft_command(*words):
    ended = run([BUILD / "bin/weft", *words])
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt") / "packed"
    weft_command("data", "pack", ROOT / "LICENSE", "--tokenizer", "bytes", "--out", folder)
    return folder


def training(ranks, packed, name, *options):
    size = ["--steps", STEPS, "--save-every", 2, "--width", 16, "--layers", 1]
    return command(ranks, EXAMPLE, packed, packed.parent / name, *size, *options)


def losses_of(words):
    ended = run(words, env=ENVIRONMENT)
    assert ended.returncode == 0 and "warning" not in ended.stderr, ended.stderr
    return {
        int(step): float(loss) for step, loss in re.findall(r"step (\d+): loss (\S+)", ended.stdout)
    }


@pytest.fixture(scope="module")
def unbroken(packed):
    return losses_of(training(0, packed, "unbroken"))


def assert_same_bytes(packed, name):
    weft_command(
        "ckpt", "diff", *(packed.parent / run / f"step-{STEPS}" for run in ("unbroken", name))
    )


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_ranks_do_not_matter(packed, unbroken, ranks):
    assert losses_of(training(ranks, packed, f"on-{ranks}")) == unbroken
    assert unbroken[STEPS] < unbroken[1] - 0.1
    assert_same_bytes(packed, f"on-{ranks}")


def test_nor_do_kills_and_stops(packed, unbroken):
    for ranks, step, number in (
        (2, 6, signal.SIGKILL),
        (4, 10, signal.SIGUSR1),
        (1, 18, signal.SIGKILL),
    ):
        with started(training(ranks, packed, "broken"), env=ENVIRONMENT) as job:
            next(line for line in job.stdout if int(line.split()[1].rstrip(":")) >= step)
            signal_ranks(job, number)
            status = finish(job).returncode
        assert status == 75 if number == signal.SIGUSR1 else status != 0
    last = losses_of(training(3, packed, "broken"))
    assert min(last) > 10 and last.items() <= unbroken.items()
    assert_same_bytes(packed, "broken")


def test_without_dropout_it_follows_plain_pytorch(packed, unbroken):
    losses = losses_of(training(3, packed, "plain", "--dropout", 0))
    assert losses != unbroken
    example = runpy.run_path(str(EXAMPLE))
    options = ["--block-size", "129", "--overlap", "1", "--wrap", "--take", str(48 * STEPS)]
    rows = [
        list(map(int, line.split()))
        for line in weft_command("data", "cat", packed, *options).splitlines()
    ]
    torch.manual_seed(0)
    model = example["Gpt"](257, 16, 1, 0.0)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=20)
    for step, tokens in enumerate(torch.tensor(rows).view(STEPS, 48, 129), 1):
        optimizer.zero_grad()
        loss = model(tokens)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        assert loss.item() == pytest.approx(losses[step], abs=1e-4)
