"""What the host side costs: sampling, the scheduler's tracepoints, and unwinding beside perf."""

import contextlib
import os
import statistics
import subprocess
import time
from collections import defaultdict
from pathlib import Path

from figures import show
from harness import (
    FIXTURES,
    ROOT,
    Process,
    Recorder,
    Target,
    build,
    environment,
    gpbpf,
    read_line,
    record,
)

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))


@contextlib.contextmanager
def recording(target):
    recorder = Recorder("-p", target.pid)
    target.ask()
    yield
    recorder.stop().path.unlink()


def measure_python():
    target = Target("""
        def fibonacci(n): return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
        pause()
        while True:
            start = time.perf_counter(); fibonacci(29); pause(time.perf_counter() - start)
    """)

    def seconds():
        return statistics.median(float(target.ask()) for _ in range(9))

    ratios = []
    for _ in range(3 * ROUNDS):
        before = seconds()
        with recording(target):
            during = seconds()
        ratios.append(2 * during / (before + seconds()))
    show("a CPU-bound Python program, slowed by", 100 * (statistics.median(ratios) - 1), "%", 1)


@contextlib.contextmanager
def empty_programs():
    probe = Process([ROOT / "build/bare_probe", "scheduler"], environment(None), subprocess.PIPE)
    assert read_line(probe.process.stderr)
    yield
    probe.finish()


def measure_switches():
    target, times = Target("while True: pause()"), defaultdict(list)
    command = [
        "taskset",
        "-c",
        str(max(os.sched_getaffinity(0))),
        FIXTURES / "waits",
        "pingpong",
        "10000",
    ]
    for _ in range(3 * ROUNDS):
        for name, tracer in {
            "untraced": contextlib.nullcontext(),
            "empty": empty_programs(),
            "record": recording(target),
        }.items():
            with tracer:
                times[name].append(min(float(subprocess.check_output(command)) for _ in range(12)))
    # What is added is a few hundredths of a round trip, so only the quietest rounds can show it.
    untraced, empty, ours = (
        statistics.mean(sorted(values)[: len(values) // 3]) for values in times.values()
    )
    show("a round trip of two untraced processes", untraced / 1000, "µs")
    show("added by empty programs", (empty - untraced) / 1000, "µs")
    show("added by record", (ours - untraced) / 1000, "µs")
    if min(empty, ours) > untraced:
        show(
            "added by record / by empty programs", (ours - untraced) / (empty - untraced), "x", 1.5
        )
    else:
        print("the ratio is lost in this machine's noise")


def measure_stacks():
    hertz, cpu_seconds = 999, 5
    command = [
        build("stacks.c", "stacks", "-O2", "-fomit-frame-pointer"),
        "spin",
        80,
        1000 * cpu_seconds,
    ]
    start = time.monotonic()
    trace = record(command, "--sample", hertz)
    gpbpf("stats", "-r", "cpu_top_down", trace.path)
    our_seconds = time.monotonic() - start
    ours = trace.value(
        "SELECT count(*) FROM samples JOIN frames USING (stack_id) WHERE function = 'main'"
    )

    # Its default of 8 KiB holds these 80 frames.
    start = time.monotonic()
    perf = [
        "perf",
        "record",
        "-q",
        "-e",
        "cpu-clock",
        "-F",
        hertz,
        "--call-graph",
        "dwarf",
        "--",
        *command,
    ]
    subprocess.run(list(map(str, perf)), env=environment(), check=True)
    subprocess.run(["perf", "report", "--stdio"], capture_output=True, check=True)
    their_seconds = time.monotonic() - start
    script = subprocess.run(
        ["perf", "script", "--no-inline", "-F", "ip,sym"],
        capture_output=True,
        text=True,
        check=True,
    )
    theirs = sum(line.endswith(" main") for line in script.stdout.splitlines())
    show("complete stacks / perf's", ours / theirs, "x", at_least=1)
    show("record to report / perf's", our_seconds / their_seconds, "x", 0.5)
    show(
        "the same, less the program's own time",
        (our_seconds - cpu_seconds) / (their_seconds - cpu_seconds),
        "x",
    )
    show(
        "file size / perf's", trace.path.stat().st_size / Path("perf.data").stat().st_size, "x", 0.1
    )
