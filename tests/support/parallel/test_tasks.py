import os
import pty
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

import fmacontract
from fmacontract.support.errors import InputError
from fmacontract.support.parallel.tasks import Crew, Sharing, run_all, run_within
from fmacontract.support.parallel.worker import Lost
from tests.harness import ROOT
from tests.support.parallel.jobs import act, own_process, stall_once


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def processes_in(marker):
    eventually(marker.exists)
    return [int(pid) for pid in marker.read_text().split()]


def gone(*pids):
    states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(map(str, pids))], capture_output=True, text=True)
    return all(state.startswith("Z") for state in states.stdout.split())


def test_a_crash_costs_one_result():
    first, crashed, raised, last = run_all(act, [1, "crash", "raise", 4], Sharing(jobs=1), 60, "")
    assert (first, last) == (2, 8)
    assert "Abort" in crashed.reason and "last words" in crashed.reason
    assert "ZeroDivisionError: oops" in raised.reason


def test_a_hang_costs_one_result_and_leaves_no_process(tmp_path):
    marker = tmp_path / "pids"
    assert run_all(act, [marker, 2], Sharing(jobs=1), 3, "") == [Lost("stopped after 3 s"), 4]
    eventually(lambda: gone(*processes_in(marker)))


def test_a_budget_keeps_what_has_finished(tmp_path):
    assert run_within(act, [1, tmp_path / "pids", 3], Sharing(jobs=1), 60, "", 3) == {0: 2}


def test_bad_input_in_a_worker_reaches_the_caller():
    with pytest.raises(InputError, match="file:3: bad"):
        run_all(act, [1, "refuse"], Sharing(jobs=2), 60, "")


def in_a_script(tasks, scheduler=None, **options):
    code = ("from pathlib import PosixPath; from tests.support.parallel.jobs import act\n"
            "from fmacontract.support.parallel.tasks import Crew, Sharing, run_all\n"
            f"run_all(act, {tasks!r}, Sharing(2, None, {scheduler!r}, True), 600, 'working')")
    # A shell starts background jobs with Ctrl-C ignored.
    return subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, **options,
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ending_the_parent_leaves_no_process(tmp_path, ending):
    markers = [tmp_path / "a", tmp_path / "b"]
    parent = in_a_script([*markers, tmp_path / "never"], stderr=subprocess.DEVNULL)
    started = [pid for marker in markers for pid in processes_in(marker)]
    parent.send_signal(ending)
    parent.wait(60)
    eventually(lambda: gone(*started))
    assert not (tmp_path / "never").exists()


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    parent = in_a_script([1, 2, 3], stderr=theirs, env=os.environ | {"TERM": "xterm", "NO_COLOR": "1"})
    os.close(theirs)
    shown = b""
    with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert parent.wait() == 0
    assert b"working" in shown and b"3/3" in shown


def test_a_cluster_loses_no_result_when_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    marker = tmp_path / "pids"
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50,
                                  scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--nthreads=1",
                   "--no-nanny", "--no-dashboard", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0",
                   f"--local-directory={tmp_path}"]
        workers = [subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            sharing = Sharing(scheduler=cluster.scheduler_address)
            with ThreadPoolExecutor(1) as thread:
                results = thread.submit(run_all, stall_once, [(i, marker) for i in range(8)], sharing, 120, "")
                dask_worker, its_child = processes_in(marker)
                next(worker for worker in workers if worker.pid == dask_worker).kill()
                assert results.result(120) == [2 * i for i in range(8)]
            eventually(lambda: gone(its_child))
            report = fmacontract.prove("rule r\n fadd x, 0.0 => x\n", scheduler=cluster.scheduler_address)
            assert [result.verdict for result in report] == ["wrong"]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_cluster_without_workers_says_so_and_its_solvers_end_with_the_client(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None, silence_logs=50,
                                  processes=False, protocol="tcp",
                                  scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"}) as cluster:
        sharing = Sharing(scheduler=cluster.scheduler_address)
        with monkeypatch.context() as patch, pytest.raises(InputError, match="no workers"):
            patch.setattr("fmacontract.support.parallel.cluster.WORKER_SECONDS", 0.1)
            run_all(act, [1], sharing, 60, "")
        cluster.scale(1)
        client = in_a_script([tmp_path / "a"], scheduler=cluster.scheduler_address, stderr=subprocess.DEVNULL)
        started = processes_in(tmp_path / "a")
        client.kill()
        client.wait()
        eventually(lambda: gone(*started))


def test_an_idle_worker_that_died_is_replaced():
    with closing(Crew()) as crew:
        first = crew.call(own_process, None, 60)
        os.kill(first, signal.SIGKILL)
        eventually(lambda: gone(first))
        second = crew.call(own_process, None, 60)
    assert isinstance(second, int) and second != first
