"""A planted cause ranks first, and a healthy job gets no finding."""

import json
import os
import signal
import sqlite3
import time
from datetime import datetime
from pathlib import Path

import pytest
from harness import FIXTURES, Recorder, Target, build, environment, gpbpf, record
from plants import CAUSES, HEALTHY, workload

# These judge shares of real time, which a busy host can shift.
pytestmark = pytest.mark.timing


def explain(*arguments):
    return json.loads(gpbpf("explain", "-f", "json", *arguments).stdout)


def first_finding(*paths):
    findings = explain(*paths)["findings"]
    assert findings, gpbpf("explain", *paths).stdout
    return findings[0]


@pytest.mark.parametrize("cause", CAUSES)
def test_a_planted_cause_ranks_first_with_its_code(cause):
    trace = record(workload(CAUSES[cause]))
    finding = first_finding(trace.path)
    text = gpbpf("explain", trace.path).stdout
    assert finding["cause"] == cause, text
    assert cause == "cpu_starved" or any(
        line.endswith(" in culprit") for line in finding["code"]
    ), text
    assert f"1. {finding['title']}" in text
    assert finding["evidence"] and finding["try"]


@pytest.mark.parametrize("pattern", HEALTHY)
def test_a_healthy_pattern_has_no_finding(pattern):
    trace = record(workload(HEALTHY[pattern]))
    found = explain(trace.path)
    assert found["steady_ns"] > 5e8
    assert found["findings"] == [], gpbpf("explain", trace.path).stdout


@pytest.mark.parametrize(
    "pattern", ["spinning syncs", "a full queue", "event polling", "event polling with sleeps"]
)
def test_each_way_of_waiting_is_waiting_for_the_gpu(pattern):
    trace = record(workload(HEALTHY[pattern]))
    (thread,) = explain(trace.path)["threads"]
    shares = {key: ns for key, ns in thread.items() if key.endswith("_ns")}
    assert max(shares, key=shares.get) == "gpu_wait_ns"
    assert sum(shares.values()) == pytest.approx(
        trace.value("SELECT sum(end_ns - start_ns) FROM thread_states"), rel=0.01
    )


def test_a_quota(cgroup):
    group = cgroup("cpu", {"cpu.cfs_quota_us": 10000}, {"cpu.max": 10000})
    trace = record(
        workload(
            f"os.write(os.open('{group}', os.O_WRONLY), b'0'); kernels_take(25); train(lambda: sum(range(500_000)), 2)"
        )
    )
    assert first_finding(trace.path)["cause"] == "cpu_quota"


def test_memory_reclaim(cgroup):
    group = cgroup("memory", {"memory.limit_in_bytes": "48M"}, {"memory.max": "48M"})
    with open("sparse", "w") as file:
        file.truncate(1 << 40)
    trace = record(
        workload(f"""
        os.write(os.open('{group}', os.O_WRONLY), b'0')
        import mmap
        data = mmap.mmap(os.open("sparse", os.O_RDONLY), 0, prot=mmap.PROT_READ)
        data.madvise(mmap.MADV_RANDOM); offsets = iter(range(0, 1 << 40, 32 * MIB))
        train(lambda: data[(start := next(offsets)) : start + 32 * MIB : 4096], 1.5)
    """),
        "--sample",
        "499",
    )
    assert first_finding(trace.path)["cause"] == "memory_reclaim", gpbpf(
        "explain", trace.path
    ).stdout


def test_a_throttled_gpu():
    target = Target(workload("pause(); train(); pause()"))
    recorder = Recorder("-p", target.pid, env=environment(FIXTURES / "nvml", STANDIN_THROTTLE=0x40))
    target.ask()
    finding = first_finding(recorder.stop().path)
    assert finding["cause"] == "gpu_throttled"
    assert "heat" in finding["evidence"]


def test_a_rare_spike_is_listed_with_its_time_state_and_stack():
    trace = record(
        workload("""
        def checkpoint(): say(time.time()); time.sleep(0.3)
        train(); checkpoint(); train()
    """)
    )
    stall = explain(trace.path)["stalls"][0]
    assert stall["duration_ns"] == pytest.approx(3e8, rel=0.1)
    assert datetime.fromisoformat(stall["wall_time"]).timestamp() == pytest.approx(
        float(trace.stdout), abs=0.02
    )
    assert stall["state"] == "blocked: nanosleep"
    assert stall["code"][0].endswith(" in checkpoint")


def as_nodes(traces, skews_ms):
    Path("job").mkdir()
    for number, (trace, skew) in enumerate(zip(traces, skews_ms, strict=True)):
        with sqlite3.connect(trace.path) as database:
            database.execute("UPDATE meta SET value = ? WHERE key = 'host'", [f"node{number}"])
            database.execute(
                "UPDATE meta SET value = value + ? WHERE key = 'start_wall_ns'", [skew * 10**6]
            )
        trace.path.rename(f"job/{number}.db")
    return "job"


def test_a_hang_from_before_the_attach_names_the_odd_rank():
    code = workload("""
        def all_reduce(): kernels_take(10**8); launch(f); say("hung"); cu.CtxSynchronize()
        def saves_alone(): say("hung"); os.read(0, 1)
        saves_alone() if os.environ["RANK"] == "2" else all_reduce()
    """)
    ranks = [Target(code, RANK=rank) for rank in range(4)]
    recorders = [
        Recorder("-p", f"{a.pid},{b.pid}", "-d", "1.2s") for a, b in (ranks[:2], ranks[2:])
    ]
    finding = first_finding(as_nodes([recorder.wait() for recorder in recorders], [0, 50]))
    assert (finding["cause"], finding["where"]) == (
        "hang",
        f"rank 2 (process {ranks[2].pid} on node1)",
    )
    assert finding["code"][0].endswith(" in saves_alone")
    assert "stand in cuCtxSynchronize" in finding["evidence"]


@pytest.mark.parametrize("late", [None, 1])
def test_a_late_rank_is_found_despite_clock_skew(late):
    build("functions.c", "libnccl.so", "-O2", "-shared", "-fPIC")
    # Each step's collective ends for all ranks at the same tick of the clock.
    code = workload(f"""
        nccl = ctypes.CDLL("./libnccl.so")
        def culprit(): time.sleep(0.025 if os.environ["RANK"] == "{late}" else 0)
        pause()
        for _ in range(25):
            culprit(); nccl.ncclAllReduce(0, 0, 1, 7, 0, 0, 0)
            kernels_take(40_000 - time.monotonic_ns() // 1000 % 40_000); launch(f); cu.CtxSynchronize()
        pause()
    """)
    ranks = [Target(code, RANK=rank) for rank in range(3)]
    recorders = [Recorder("-p", rank.pid) for rank in ranks]
    [rank.tell() for rank in ranks]
    [rank.read() for rank in ranks]
    job = as_nodes([recorder.stop() for recorder in recorders], [50, -50, 0])
    if late is None:
        assert explain(job)["findings"] == []
        return
    finding = first_finding(job)
    assert (finding["cause"], finding["where"]) == (
        "late_rank",
        f"rank 1 (process {ranks[1].pid} on node1)",
    )
    assert finding["code"][0].endswith(" in culprit")


def test_a_trace_with_no_cuda_says_so():
    assert "too little GPU work" in gpbpf("explain", record(["true"]).path).stdout


def test_a_trace_that_is_being_written_or_was_left_by_a_kill_opens():
    target = Target(workload("pause(); train(lambda: time.sleep(0.02), 60)"))
    recorder = Recorder("-p", target.pid)
    target.tell()
    time.sleep(1.5)
    for _ in range(2):
        result = gpbpf("explain", recorder.path)
        assert "The launching thread sleeps" in result.stdout
        assert "is incomplete" in result.stderr
        os.kill(recorder.pid, signal.SIGKILL)
