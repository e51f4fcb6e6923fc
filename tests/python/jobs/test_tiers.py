"""A series with a local tier ends on all ranks together, and keeps its last checkpoint."""

from launching import command, run, script

START = """
    import os, sys
    import numpy as np
    import weft
    world = weft.init()
    os.environ["WEFT_LOCAL_DIR"] = f"node-{world.rank}"
    os.environ["WEFT_FAILURE_GROUP"] = str(world.rank)
    def saved(folder, step):
        series = weft.Checkpoints(folder, flush_every=0)
        series.save(step, {"x": np.full(9, step)})
        assert step not in series.steps()
        return series
"""


def job(folder, ranks, body):
    return run(command(ranks, script(folder, START, body)), 60, cwd=folder)


def test_every_orderly_end_flushes_and_clears(tmp_path):
    body = """
        with saved("with", 1) as series:
            series.start_save(2, {"x": np.zeros(9)})
        assert os.listdir("with") == ["step-2"] or world.rank > 0
        series.close()

        # One rank drops it long before the other.
        series = saved("dropped", 1)
        if world.rank == 0:
            del series
        weft.Checkpoints("other").close()
        series = None
        assert weft.Checkpoints("dropped").steps() == [1]

        try:
            with saved("raised", 1) as series:
                raise KeyError
        except KeyError:
            assert weft.Checkpoints("raised").steps() == [1]

        saved("forgotten", 1)
        with saved("exited", 1) as series:
            series.start_save(2, {"x": np.zeros(9)})
            sys.exit(weft.EXIT_STOPPED)
    """
    ended = job(tmp_path, 2, body)
    assert ended.returncode == 75 and "Traceback" not in ended.stderr, ended.stderr
    assert [path.name for path in (tmp_path / "forgotten").iterdir()] == ["step-1"]
    assert [path.name for path in (tmp_path / "exited").iterdir()] == ["step-2"]
    assert not list(tmp_path.glob("node-*/*"))


def test_one_ranks_failure_ends_the_job_and_leaves_the_tier(tmp_path):
    body = """
        with saved("run", 7):
            assert world.rank == 0, "as asked"
    """
    ended = job(tmp_path, 2, body)
    assert ended.returncode == 1 and "as asked" in ended.stderr, ended.stderr
    assert not (tmp_path / "run/step-7").exists()

    body = """
        state = {"x": np.zeros(9, int)}
        assert weft.Checkpoints("run").restore_latest(state) == 7 and all(state["x"] == 7)
    """
    ended = job(tmp_path, 0, body)
    assert ended.returncode == 0 and "from the local tier" in ended.stderr, ended.stderr
