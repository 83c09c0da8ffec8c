import json
import os
import pkgutil
import signal
import socket
import time
from functools import partial

import pytest
from pandas.testing import assert_frame_equal

import cmr
from cmr import InputError, LuceCMR, studies
from cmr._threads import thread_count
from cmr.fitting.records import Checkpoint, read_checkpoint
from cmr.studies import Runner
from tests.studies.conftest import FREE, QUICK

SETTINGS = {"study": "test"}


@pytest.fixture(scope="module")
def cluster():
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as running:
        yield running


@pytest.fixture(params=["processes", "dask"])
def spread(request):
    if request.param == "processes":
        if thread_count(None) < 2:
            pytest.skip("needs two cores")
        return {"jobs": 2}
    return {"scheduler": request.getfixturevalue("cluster").scheduler_address}


def every_table(data, **where):
    curves = {"free": FREE, "budget": 32, "loss": "curves", "repeats": 1}
    models = {"full": LuceCMR(), "flat": LuceCMR().hold(primacy_scale=0)}
    race = cmr.CMR(semantic_scale=0, shared_support=0.2)
    found = [
        studies.fit_each(LuceCMR(), data, "session", **QUICK, **where),
        studies.bootstrap(race, data[:60].replace(recall_period=5000), 3, **curves, **where),
        studies.fit_each(LuceCMR(), data[:120], pooling="partial", free=FREE[0], **where),
        studies.recover(LuceCMR(), data, 3, **QUICK, **where),
        studies.compare(models, data, 2, **curves, **where),
        studies.sweep(LuceCMR(), data, FREE, steps=2, repeats=1, **where),
        studies.BatchSimulator(LuceCMR(), data).sample(4, **where),
    ]
    return [table for each in found for table in each.tables().values()]


@pytest.fixture(scope="module")
def serial_tables(group):
    return every_table(group, jobs=1)


def test_every_study_is_the_same_wherever_it_runs(group, serial_tables, spread):
    for found, expected in zip(every_table(group, **spread), serial_tables, strict=True):
        assert_frame_equal(found, expected, check_exact=True)


class Witness:
    """Work that says where it ran, on how many threads, and which copy of it did."""

    def __setstate__(self, state):
        self.copy = os.urandom(8).hex()

    def __getstate__(self):
        return True

    def __call__(self, threads):
        return {"process": os.getpid(), "threads": threads, "copy": self.copy}


def test_workers_unpack_the_data_once_and_stay_within_the_cores(spread):
    where = spread | ({"jobs": 64, "threads": 2} if "jobs" in spread else {})
    seen = Runner(**where).run(dict.fromkeys("abcdefghijkl", Witness()), SETTINGS).results.values()
    processes = {each["process"] for each in seen}
    assert os.getpid() not in processes
    assert len({each["copy"] for each in seen}) == len(processes) <= 2
    assert {each["threads"] for each in seen} == {1}


def test_killing_a_worker_loses_no_finished_fit(group, spread, tmp_path):
    parent, checkpoint, killed = os.getpid(), tmp_path / "saved.json", tmp_path / "killed.json"

    def first_recall(recalls, presentations):
        is_due = os.getpid() != parent and not killed.exists()
        if is_due and (done := read_checkpoint(checkpoint)[1]):
            killed.write_text(json.dumps(done))
            os.kill(os.getpid(), signal.SIGKILL)
        return recalls[:, 0].mean()

    options = QUICK | {"measures": ["spc", first_recall], "repeats": 1}
    found = studies.fit_each(LuceCMR(), group, checkpoint=checkpoint, **options, **spread)
    before, after = json.loads(killed.read_text()), read_checkpoint(checkpoint)[1]
    assert 0 < len(before) < len(after) == 8
    assert before == {task: after[task] for task in before}  # even in the seconds that they took
    assert found.fits == studies.fit_each(LuceCMR(), group, jobs=1, **options).fits


def test_a_worker_with_other_kernels_is_refused(group, cluster, monkeypatch):
    monkeypatch.setattr(cmr.studies.runner, "instruction_set", "another")
    with pytest.raises(InputError, match="set CMR_INSTRUCTION_SET"):
        studies.fit_each(LuceCMR(), group, scheduler=cluster.scheduler_address, **QUICK)


def test_results_from_other_libraries_carry_a_note(group, tmp_path):
    file = tmp_path / "saved.json"
    options = QUICK | {"by": "session", "jobs": 1, "checkpoint": file}
    assert not any("rounding" in n for n in studies.fit_each(LuceCMR(), group, **options).notes)
    job, done = read_checkpoint(file)
    Checkpoint(file, job).add("session 1", done["session 1"] | {"libraries": "another BLAS"})
    assert "another BLAS" in studies.fit_each(LuceCMR(), group, **options).notes[0]


def test_a_scheduler_that_does_not_answer(group):
    pytest.importorskip("distributed")
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot reach a Dask scheduler"):
            studies.fit_each(LuceCMR(), group, scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_resuming_does_only_what_is_missing_or_failed(tmp_path):
    runner, calls = Runner(jobs=1, checkpoint=tmp_path / "saved.json"), []

    def work(task, threads):
        calls.append(task)
        if calls == [0, 1]:
            raise ZeroDivisionError
        if calls == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return {"square": task**2}

    tasks = {name: partial(work, number) for number, name in enumerate("abcde")}
    with pytest.raises(KeyboardInterrupt):
        runner.run(tasks, SETTINGS)
    outcome = runner.run(tasks, SETTINGS)
    assert calls[4:] == [1, 3, 4]
    assert [each["square"] for each in outcome.results.values()] == [0, 1, 4, 9, 16]


def test_another_jobs_checkpoint_is_refused_and_kept(group, tmp_path):
    file = tmp_path / "saved.json"
    same = {"model": LuceCMR(), "data": group, "samples": 2, "checkpoint": file, "jobs": 1} | QUICK
    with pytest.raises(InputError, match="unknown optimizer"):
        studies.bootstrap(**same, optimizer="none")
    assert not file.exists()
    studies.bootstrap(**same)
    saved = file.read_bytes()
    for change in (
        {"data": group[1:]},
        {"model": LuceCMR(primacy_scale=1)},
        {"seed": 1},
        {"budget": 32},
        {"free": FREE[::-1]},
        {"loss": "curves"},
    ):
        with pytest.raises(InputError, match="another job"):
            studies.bootstrap(**same | change)
    with pytest.raises(InputError, match="another job"):
        studies.recover(**same)
    assert file.read_bytes() == saved


def test_the_scheduler_needs_no_cmr_and_a_worker_without_it_is_named(cluster, monkeypatch):
    import distributed

    sent, submit = [], distributed.Client.submit

    def without_cmr(client, function, *arguments, **options):
        sent.extend([function, *arguments])
        if function is pkgutil.resolve_name:
            arguments = [arguments[0].replace("cmr", "absent_package")]
        return submit(client, function, *arguments, **options)

    monkeypatch.setattr(distributed.Client, "submit", without_cmr)
    with pytest.raises(InputError, match="a worker of the cluster lacks a package"):
        Runner(scheduler=cluster.scheduler_address).run({"a": Witness()}, SETTINGS)
    assert not any("cmr" in getattr(each, "__module__", "") for each in sent)


def test_a_scheduler_that_goes_away_loses_no_finished_task(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    import dask

    file, add = tmp_path / "saved.json", Checkpoint.add
    tasks = {"quick": lambda _: {}, "slow": lambda _: time.sleep(0.3) or {}}
    tasks |= {f"slow {number}": tasks["slow"] for number in range(9)}
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, processes=False, **local
        ) as own,
    ):
        monkeypatch.setattr(Checkpoint, "add", lambda *given: add(*given) or own.close())
        with pytest.raises(ConnectionError, match="lost the cluster"):
            Runner(scheduler=own.scheduler_address, checkpoint=file).run(tasks, SETTINGS)
    assert 0 < len(read_checkpoint(file)[1]) < len(tasks)


@pytest.mark.skipif(thread_count(None) < 2, reason="needs two cores")
def test_a_temporary_folder_that_cannot_be_written_is_named(monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("joblib._memmapping_reducer.dump", full)
    with pytest.raises(OSError, match=r"temporary folder.*--jobs 1"):
        Runner(jobs=2).run({"a": lambda _: {}, "b": lambda _: {}}, SETTINGS)
