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


def assert_same_bytes(packed, step, *names):
    weft_command("ckpt", "diff", *(packed.parent / name / f"step-{step}" for name in names))


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_ranks_do_not_matter(packed, unbroken, ranks):
    assert losses_of(training(ranks, packed, f"on-{ranks}")) == unbroken
    assert unbroken[STEPS] < unbroken[1] - 0.1
    assert_same_bytes(packed, STEPS, "unbroken", f"on-{ranks}")
    info = weft_command("ckpt", "info", packed.parent / f"on-{ranks}/step-{STEPS}")
    assert re.search(r"recorded\.threads +1\n", info)


def test_nor_do_kills_and_stops(packed):
    for ranks, number in ((2, signal.SIGKILL), (4, signal.SIGKILL), (1, signal.SIGUSR1)):
        with started(training(ranks, packed, "broken", "--steps", 10**6), env=ENVIRONMENT) as job:
            lines = [job.stdout.readline() for _ in range(6)]
            signal_ranks(job, number)
            status = finish(job).returncode
        assert all(lines) and (status == 75 if number == signal.SIGUSR1 else status != 0)
    stop = max(int(path.name[5:]) for path in (packed.parent / "broken").glob("step-*"))
    last = losses_of(training(3, packed, "broken", "--steps", stop + 3))
    whole = losses_of(training(0, packed, "whole", "--steps", stop + 3))
    assert stop >= 10 and min(last) == stop + 1 and last.items() <= whole.items()
    assert_same_bytes(packed, stop + 3, "whole", "broken")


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
