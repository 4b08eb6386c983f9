"""How fast traces are read: beside the sqlite3 shell, and against the time that they cover."""

import os
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

from figures import show
from harness import GPBPF, record
from plants import workload

SAME_SUMMARY = [
    f"SELECT {name}, count(*), sum(end_ns - start_ns), min(end_ns - start_ns), max(end_ns - start_ns) FROM {view} GROUP BY 1"
    for name, view in (("api", "calls"), ("demangled", "launches"))
]
BARE_SCAN = "SELECT sum(duration_ns) FROM call"
REPEATED = {
    "call": "id + (SELECT max(id) FROM call) * i, time_ns + SHIFT, duration_ns + abs(random()) % 500, thread, shape, bytes",
    "thread_state": "start_ns + SHIFT, duration_ns, thread, state, reason, waker_tid",
    "sample": "time_ns + SHIFT, process, pid, tid, stack, name",
    "stack_at": "time_ns + SHIFT, tid, stack",
    "idle": "process, start_ns + SHIFT, end_ns + SHIFT",
}


def training(ranks):
    """A second of steps of 185 launches, over 300 kernels, in each rank."""
    return record(
        workload(f"""
        kernels = [function(f"_Z6kernelILi{{i}}EEvPf") for i in range(300)]; kernels_take(20)
        def rank():
            start = time.monotonic()
            for step in range(100):
                for i in range(185): launch(kernels[(step * 185 + i) % 300])
                cu.MemcpyHtoDAsync_v2(1, 2, 4096, 0); cu.CtxSynchronize()
                time.sleep(max(start + 0.01 * (step + 1) - time.monotonic(), 0))
        join(*[fork(rank) for _ in range({ranks})])
    """)
    )


def lengthened(trace, calls, name):
    """Repeats a recording, end to end, until it has about so many calls."""
    shutil.copy(trace.path, name)
    start, end = (
        trace.value("SELECT value FROM meta WHERE key = ?", key) for key in ("start_ns", "end_ns")
    )
    times = round(calls / trace.value("SELECT count(*) FROM call"))
    with sqlite3.connect(name) as database:
        for table, columns in REPEATED.items():
            database.execute(
                f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {times - 1})"
                f" INSERT INTO {table} SELECT {columns.replace('SHIFT', f'i * {end - start}')} FROM n CROSS JOIN {table}"
            )
        database.execute(
            "UPDATE meta SET value = ? WHERE key = 'end_ns'", [start + times * (end - start)]
        )
    return name


def run(*command, rounds=3):
    """The least seconds, and the most MiB."""
    seconds = []
    for _ in range(rounds):
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0, command
        seconds.append(time.monotonic() - start)
    return min(seconds), usage.ru_maxrss / 1024


def measure():
    base = training(1)
    for calls in (100_000, 10_000_000):
        path, is_large = lengthened(base, calls, "long.db"), calls > 10**6
        scan, _ = run("sqlite3", path, BARE_SCAN)
        grouping, _ = run("sqlite3", path, *SAME_SUMMARY, rounds=1)
        seconds, most_mib = run(GPBPF, "stats", path)
        show(f"{calls:,} calls: a bare scan", scan, "s")
        show(
            f"{calls:,} calls: GROUP BY / stats",
            grouping / seconds,
            "x",
            at_least=3 if is_large else None,
        )
        exports = {
            name: ("export", "-o", "out", "-f", name)
            for name in ("perfetto", "html", "nsys", "flamegraph", "folded", "pprof")
        }
        launches = {"flamegraph of launches": (*exports["flamegraph"], "--stacks", "launches")}
        for name, arguments in {"explain": ("explain",), **exports, **launches}.items():
            seconds, mib = run(GPBPF, *arguments, path, rounds=2)
            most_mib = max(most_mib, mib)
            show(
                f"{calls:,} calls: {name} / a bare scan",
                seconds / scan,
                "x",
                10 if is_large else None,
            )
        show(f"{calls:,} calls: the most memory", most_mib, "MiB", 512)
    Path("job").mkdir()
    node = lengthened(training(8), 8 * 60 * 18_700, "job/0.db")
    for number in range(1, 8):
        shutil.copy(node, f"job/{number}.db")
    seconds, mib = run(GPBPF, "explain", "job", rounds=1)
    show("explain of 64 ranks' minute of launches", seconds, "s", 60)
    show("its memory", mib, "MiB", 512)
    shutil.rmtree("job")
