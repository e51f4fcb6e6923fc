"""How jobs end. A job that hangs fails by the time limit of `run`."""

import importlib.util
import signal
import sys

import pytest
from launching import command, finish, run, script, signal_ranks, started

START = """
    import os, signal, sys, time
    import numpy as np
    import weft
    world = weft.init()
"""
MPI4PY = pytest.param(
    "from mpi4py import MPI",
    marks=pytest.mark.skipif(importlib.util.find_spec("mpi4py") is None, reason="no mpi4py"),
    id="mpi4py",
)


def job(folder, ranks, body, first=""):
    return run(command(ranks, script(folder, first, START, body)), 30, cwd=folder)


@pytest.mark.parametrize("first", ["", MPI4PY])
@pytest.mark.parametrize(
    ("fault", "others", "status", "phrase"),
    [
        ("1 / 0", "world.barrier()", 1, "ZeroDivisionError"),
        ("sys.exit(3)", "time.sleep(99)", 3, "SystemExit: 3"),
        ("sys.exit()", "weft.exact_sum(1.0)", 1, "rank 1 has exited"),
    ],
)
def test_one_rank_ends_the_job_with_its_traceback(tmp_path, first, fault, others, status, phrase):
    body = f"""
        def culprit():
            series = weft.Checkpoints("run")
            series.start_save(1, {{"x": np.zeros(9)}})
            if world.rank == 1:
                pending = world.receive(np.zeros(1), 0, wait=False)
                {fault}
        culprit()
        {others}
    """
    ended = job(tmp_path, 3, body, first)
    assert ended.returncode == status, ended.stderr
    assert phrase in ended.stderr and "in culprit" in ended.stderr


@pytest.mark.parametrize("fault", ["raise SystemExit(4)", "os._exit(4)", "pass"])
def test_other_ways_to_leave(tmp_path, fault):
    body = f"""
        pair = world.split(world.rank // 2, name="pair")
        if world.rank == 1:
            {fault}
        elif world.rank == 0:
            pair.barrier()
    """
    assert job(tmp_path, 3, body).returncode != 0


def test_a_failure_of_all_is_shown_once_and_finishes_the_save(tmp_path):
    body = """
        weft.Checkpoints("run").start_save(1, {"x": np.zeros(9)})
        weft.Tokens("absent")
    """
    ended = job(tmp_path, 3, body)
    assert ended.returncode == 1 and ended.stderr.count("Traceback") == 1, ended.stderr
    assert (tmp_path / "run/step-1").is_dir()


def test_different_failures_are_all_shown(tmp_path):
    ended = job(tmp_path, 2, "raise KeyError(f'of rank {world.rank}')")
    assert ended.returncode == 1 and "of rank 0" in ended.stderr and "of rank 1" in ended.stderr


@pytest.mark.parametrize("first", ["", MPI4PY])
def test_a_clean_exit_waits_for_slow_ranks_and_keeps_arrays(tmp_path, first):
    early = "import atexit; atexit.register(lambda: print(weights.sum(), rows.sum()))"
    body = """
        try:
            sys.exit(5)
        except SystemExit:
            pass
        table = weft.Table(3000, 64, weft.Sgd(), initial_range=0)
        weights = np.asarray(table.local_weights)
        weights[:] = 1
        rows = np.asarray(table.lookup(table.plan(np.arange(500))))
        unused = table.plan(np.arange(9)), world.all_reduce(np.ones(9), wait=False)
        weft.Checkpoints("run").start_save(1, {"table": table})
        pair = world.split(world.rank // 2)
        if world.rank < 2:
            time.sleep(3.5 * world.rank)
            pair.barrier()
        sys.exit(0)
    """
    ended = job(tmp_path, 3, body, f"{first}\n{early}")
    assert (ended.returncode, ended.stderr) == (0, "")
    assert ended.stdout.count("64000.0") == ended.stdout.count("32000.0") == 3
    assert (tmp_path / "run/step-1").is_dir()


@pytest.mark.parametrize("first", [MPI4PY])
@pytest.mark.parametrize("end", ["", "MPI.Finalize()"])
def test_a_communicator_of_mpi4py(tmp_path, first, end):
    body = f"""
        {first}
        half = weft.init(MPI.COMM_WORLD.Split(world.rank % 2))
        assert weft.exact_sum(1.0) == half.size == 2 - world.rank % 2
        {end}
    """
    ended = job(tmp_path, 3, body)
    assert (ended.returncode, ended.stderr) == (0, "")


@pytest.mark.parametrize(
    ("number", "first"),
    [
        (signal.SIGUSR1, ""),
        (signal.SIGTERM, ""),
        (signal.SIGINT, ""),
        (signal.SIGUSR1, "import weft; weft.world()"),
    ],
)
def test_a_signal_to_one_rank_stops_all(tmp_path, number, first):
    body = """
        world.barrier()
        print("ready", flush=True)
        while not weft.stop_requested():
            time.sleep(0.01)
        weft.save_checkpoint("saved", {"step": 1})
        sys.exit(weft.EXIT_STOPPED)
    """
    with started(command(2, script(tmp_path, first, START, body)), cwd=tmp_path) as running:
        running.stdout.readline()
        running.stdout.readline()
        signal_ranks(running, number, 1)
        assert finish(running, 30).returncode == 75
    assert (tmp_path / "saved").is_dir()


def test_a_second_ctrl_c_ends_the_process(tmp_path):
    body = """
        os.kill(os.getpid(), signal.SIGINT)
        print(weft.stop_requested(), flush=True)
        os.kill(os.getpid(), signal.SIGINT)
    """
    ended = job(tmp_path, 0, body)
    assert (ended.returncode, ended.stdout) == (-signal.SIGINT, "True\n")


def test_a_stop_that_is_not_caught_exits_as_resumable(tmp_path):
    ended = job(tmp_path, 2, "raise weft.StoppedError('stopped here')")
    assert ended.returncode == 75 and ended.stderr.count("stopped here") == 1


def test_forked_workers_end_and_cannot_call_weft(tmp_path):
    body = """
        import multiprocessing
        def work():
            signal.raise_signal(signal.SIGUSR1)
            try:
                world.barrier()
            except weft.InputError as error:
                return str(error)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert "forked" in pool.apply(work)
            pool.apply_async(time.sleep, (99,))
            time.sleep(0.2)
        if os.fork() == 0:
            sys.exit(3)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
        assert weft.exact_sum(1.0) == 2
    """
    ended = job(tmp_path, 2, body)
    assert ended.returncode == 0, ended.stderr


def test_importing_starts_nothing_and_reading_needs_no_start(tmp_path):
    assert job(tmp_path, 2, "weft.save_checkpoint('saved', {'x': np.arange(4)})").returncode == 0
    reading = """
        import os, signal, sys
        import numpy as np
        threads = os.listdir("/proc/self/task")
        import weft
        assert os.listdir("/proc/self/task") == threads and not weft._native.is_running()
        print(np.asarray(weft.CheckpointReader("saved").read("x", np.s_[1:3])), flush=True)
        assert "torch" not in sys.modules
        signal.raise_signal(signal.SIGINT)
    """
    ended = run([sys.executable, script(tmp_path, reading)], cwd=tmp_path)
    assert ended.stdout == "[1 2]\n" and "KeyboardInterrupt" in ended.stderr
