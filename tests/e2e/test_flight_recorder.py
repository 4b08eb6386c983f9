"""record --ring and --stall."""

import json
import os
import signal
import time
from pathlib import Path

import pytest
from harness import Recorder, Target, Trace, gpbpf, launcher, record, resident_mib

BUSY = "k = function('step'); pause(); launch(k, 50); "


def next_dump(recorder):
    recorder.expect("gpbpf: wrote")
    return Trace(recorder.said.splitlines()[-1].split()[2])


def dumps():
    return sorted(path.name for path in Path().glob("*.db*"))


def meta(trace):
    return dict(trace.rows("SELECT * FROM meta"))


def test_a_dump_has_the_recent_past_and_recording_goes_on():
    target = Target("""
        old, new = function('old'), function('new'); pause()
        launch(old, 100); held = out(cu.MemAlloc_v2, MIB); time.sleep(1.5)
        launch(new, 30); pause()
        launch(new, 5); pause()
    """)
    recorder = Recorder("-p", target.pid, "--ring", "1s")
    target.ask()
    assert not dumps()
    recorder.signal(signal.SIGUSR2)
    first = next_dump(recorder)
    assert first.counts("kernel") == {"new": 30}
    assert first.rows("SELECT bytes, end_ns FROM allocations") == [(1 << 20, None)]
    facts = meta(first)
    assert (facts["complete"], facts["trigger"], facts["calls"]) == (1, "SIGUSR2", 30)
    assert 1e9 <= facts["end_ns"] - facts["start_ns"] < 5e9
    assert abs(facts["start_wall_ns"] / 1e9 - time.time()) < 10
    covered = first.value("SELECT sum(end_ns - start_ns) FROM thread_states")
    assert 0.95 < covered / (facts["end_ns"] - facts["start_ns"]) <= 1
    assert [row["Launches"] for row in first.report("launch_sum")] == [30]
    assert first.path.stat().st_mode & 0o777 == 0o600

    time.sleep(1.2)
    target.ask()
    recorder.stop()
    assert dumps() == [f"{recorder.path.stem}-{number}.db" for number in (1, 2)]
    assert Trace(dumps()[1]).counts("kernel") == {"new": 5}


@pytest.mark.parametrize("options", [[], ["--light"]])
@pytest.mark.parametrize("code", [2, 700])
def test_a_bad_error_writes_one_dump(code, options):
    target = Target(
        BUSY + f"[(cu.standin_fail_next({code}), launch(k)) for _ in range(200)]; pause()"
    )
    recorder = Recorder("-p", target.pid, "--ring", "10s", *options)
    target.ask()
    dump = next_dump(recorder)
    assert target.finish() == 0
    recorder.wait()
    assert len(dumps()) == 1
    assert f"process {target.pid} got CUDA_ERROR_" in meta(dump)["trigger"]
    assert dump.counts("result")[0] == 50
    assert "launch" in dump.stack(dump.column("SELECT stack_id FROM errors ORDER BY time_ns")[0])


@pytest.mark.guest
@pytest.mark.parametrize(
    ("end", "status", "said"),
    [("os.abort()", 134, "died of signal 6"), ("sys.exit(3)", 3, "exited with status 3")],
)
def test_an_abnormal_death_writes_a_dump(end, status, said):
    run = record(f"launch(function('last_words'), 7); {end}", "--ring", "5s", status=status)
    (name,) = dumps()
    assert said in run.stderr
    assert Trace(name).counts("kernel") == {"last_words": 7}
    assert Trace(name).value("SELECT exit_code FROM processes") == status


def test_a_healthy_job_writes_nothing():
    run = record(
        """
        k = function('k'); launch(k, 3); time.sleep(0.7)  # too few to have been busy
        cu.standin_fail_next(1); launch(k)
        child = fork(lambda: time.sleep(9)); os.kill(child, 15); os.wait()
        for _ in range(50): launch(k); time.sleep(0.01)
        """,
        "--stall",
        "500ms",
    )
    assert not dumps()
    assert "no trace was written" in run.stderr


def test_a_hang_in_a_sync_shows_the_call_the_stack_and_the_last_kernels():
    target = Target("""
        k, last = function('step'), function('all_reduce'); pause()
        launch(k, 50); cu.standin_set_work(600 * 10**9, 0, 0); launch(last)
        def wait_for_peers(): cu.StreamSynchronize(7)
        wait_for_peers()
    """)
    # The launches are older than the ring by the time that the stall is noticed.
    recorder = Recorder("-p", target.pid, "--ring", "500ms", "--stall", "1s")
    target.tell()
    dump = next_dump(recorder)
    assert "in cuStreamSynchronize for" in meta(dump)["trigger"]
    assert dump.counts("kernel") == {"step": 50, "all_reduce": 1}
    assert dump.rows("SELECT api, stream FROM calls WHERE end_ns ISNULL") == [
        ("cuStreamSynchronize", 7)
    ]
    ((api, stack),) = dump.rows("SELECT api, stack_id FROM snapshots WHERE moment = 'end'")
    assert api == "cuStreamSynchronize"
    assert "wait_for_peers" in dump.stack(stack)
    findings = json.loads(gpbpf("explain", "-f", "json", dump.path).stdout)["findings"]
    assert findings[0]["cause"] == "hang"
    time.sleep(1.5)
    assert len(dumps()) == 1


def test_each_silence_of_a_busy_process_is_one_stall():
    target = Target(BUSY + "pause(); launch(k, 50); pause()")
    recorder = Recorder("-p", target.pid, "--ring", "1s", "--stall", "300ms")
    for number in (1, 2):
        target.ask()
        assert "has launched nothing for" in meta(next_dump(recorder))["trigger"]
        time.sleep(0.8)
        assert len(dumps()) == number


def test_dumps_are_rate_limited_and_replace_nothing():
    Path("trace1.db").write_text("mine")
    run = gpbpf(
        "record",
        "--ring",
        "1s",
        "--",
        "sh",
        "-c",
        "for i in $(seq 100); do kill -USR2 $PPID; sleep 0.01; done",
    )
    assert Path("trace1.db").read_text() == "mine"
    assert 1 <= run.stderr.count("wrote trace") == len(dumps()) - 1 < 10


def test_memory_is_bounded_under_a_flood_and_the_dump_says_so():
    target = launcher()
    recorder = Recorder("-p", target.pid, "--ring", "1h", "--ring-size", "2M")
    target.ask("launch 1 300000")
    time.sleep(0.5)
    before = resident_mib(recorder.pid)
    for _ in range(8):
        target.ask("launch 1 200000")
        time.sleep(0.1)
    grown = resident_mib(recorder.pid) - before
    target.ask("launch 1 1000")
    recorder.signal(signal.SIGUSR2)
    dump = next_dump(recorder)
    assert "ring_size" in dump.warnings()
    assert dump.path.stat().st_size < 3 << 20
    assert dump.value("SELECT count(*) FROM launches WHERE kernel NOT NULL") >= 1000
    assert grown < 25 or "sanitized" in os.environ.get("GPBPF", "")  # which keeps what is freed


def test_ended_processes_are_forgotten():
    target = launcher()
    recorder = Recorder("-p", target.pid, "--ring", "200ms")
    target.ask("churn 200 2")
    time.sleep(0.5)
    target.ask("launch 1 4")
    recorder.signal(signal.SIGUSR2)
    dump = next_dump(recorder)
    assert dump.column("SELECT pid FROM processes") == [target.pid]
    assert dump.counts("pid") == {target.pid: 4}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--ring", "soon"], "--ring"),
        (["--stall", "1ms"], "at least 100ms"),
        (["--ring-size", "1G"], "needs --ring"),
        (["--ring", "1s", "-o", "/no/such/x.db"], "cannot write"),
    ],
)
def test_bad_options(options, words):
    result = gpbpf("record", *options, "--", "true", status=None)
    assert result.returncode and words in result.stderr
    assert not dumps()
