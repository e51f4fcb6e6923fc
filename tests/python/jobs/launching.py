"""Runs Python programs as jobs."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ["WEFT_BUILD"])


def command(ranks, *arguments, python=sys.executable):
    """With 0 ranks, no launcher."""
    launcher = [*shlex.split(os.environ["WEFT_MPIEXEC"]), str(ranks)] if ranks else []
    return [*launcher, str(python), *map(str, arguments)]


@contextlib.contextmanager
def started(words, **options):
    """Ends the launcher, which ends its ranks, if the block leaves it running."""
    pipe = subprocess.PIPE
    with subprocess.Popen(words, stdout=pipe, stderr=pipe, text=True, **options) as job:
        try:
            yield job
        finally:
            if job.poll() is None:
                job.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    job.wait(10)
                job.kill()


def finish(job, seconds=120):
    out, errors = job.communicate(timeout=seconds)
    return subprocess.CompletedProcess(job.args, job.returncode, out, errors)


def run(words, seconds=120, **options):
    with started(words, **options) as job:
        return finish(job, seconds)


def script(folder, *parts):
    path = folder / "job.py"
    path.write_text("\n".join(textwrap.dedent(part) for part in parts))
    return path


def signal_ranks(job, number=signal.SIGKILL, most=None):
    children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
    assert children
    for child in children[:most]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(child), number)
