"""What a launch that succeeds costs under each tracer, on NVIDIA's real drivers."""

import contextlib
import os
import signal
import statistics
import subprocess
import time
from collections import defaultdict

from figures import show
from harness import REAL_DRIVERS, ROOT, Process, Recorder, environment, launcher, read_line

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))
LAUNCHES = 40000
BPFTRACE = """
uprobe:LIB:cuLaunchKernel { @start[tid] = nsecs; @function[tid] = arg0; }
uretprobe:LIB:cuLaunchKernel { printf("%d %lx %ld %d\\n", tid, @function[tid], nsecs - @start[tid], retval); }
BEGIN { printf("attached\\n"); }
"""


def launch_ns(target):
    target.ask("launch 1 2000")
    return statistics.median(float(target.ask(f"launch 1 {LAUNCHES}").split()[1]) for _ in range(3))


@contextlib.contextmanager
def bare(driver, sites):
    command = [ROOT / "build/bare_probe", driver / "libcuda.so.1", sites]
    probe = Process(command, environment(None), subprocess.PIPE)
    assert read_line(probe.process.stderr)
    yield
    probe.finish()


@contextlib.contextmanager
def bpftrace(driver):
    program = BPFTRACE.replace("LIB", str(driver / "libcuda.so.1"))
    with open("bpftrace.txt", "w") as output:
        tracer = subprocess.Popen(["bpftrace", "-e", program], stdout=output, stderr=output)
    while "attached" not in open("bpftrace.txt").read():
        assert tracer.poll() is None
        time.sleep(0.05)
    time.sleep(0.3)
    yield
    tracer.send_signal(signal.SIGINT)
    tracer.wait()


@contextlib.contextmanager
def recording(targets, *options, narrow=False):
    recorder = Recorder("-p", ",".join(str(target.pid) for target in targets), *options)
    time.sleep(0.3)
    yield
    trace = recorder.stop()
    assert not trace.lost()
    assert narrow == bool(trace.rows("SELECT 1 FROM diagnostics WHERE code = 'narrowed'"))
    trace.path.unlink()


def one_round(driver, times):
    def take(name, target, tracer):
        with tracer:
            times[name].append(launch_ns(target))

    target = launcher("succeed", driver=driver)
    take("untraced", target, contextlib.nullcontext())
    take("two empty probes", target, bare(driver, 2))
    take("record", target, recording([target]))
    take("one empty probe", target, bare(driver, 1))
    take("--light", target, recording([target], "--light"))
    take("bpftrace", target, bpftrace(driver))

    neighbour = launcher("succeed", driver=driver)
    take("record, narrow", target, recording([target], narrow=True))
    take("--light, narrow", target, recording([target], "--light", narrow=True))
    # A launch that does nothing takes nanoseconds, so this needs far more of them.
    times["alone"].append(float(neighbour.ask("launch 1 30000000").split()[1]))
    with recording([target], narrow=True):
        times["neighbour"].append(float(neighbour.ask("launch 1 30000000").split()[1]))
    target.ask("idle 1000")
    take("record, narrow, 1,000 threads", target, recording([target], narrow=True))
    neighbour.finish()
    take("record, 1,000 threads", target, recording([target]))
    take("--light, 1,000 threads", target, recording([target], "--light"))
    target.finish()


def measure():
    for version in ("590", "595"):
        times = defaultdict(list)
        for _ in range(ROUNDS):
            one_round(REAL_DRIVERS[version], times)
        typical = {name: statistics.median(values) for name, values in times.items()}
        added = {name: (ns - typical["untraced"]) / 1000 for name, ns in typical.items()}
        for name in ("one empty probe", "two empty probes", "bpftrace", "record", "--light"):
            show(f"{version}: {name}", added[name], "µs")
        for name in [name for name in added if name.startswith(("record", "--light"))]:
            is_light = name.startswith("--light")
            floor = added["one empty probe" if is_light else "two empty probes"]
            show(
                f"{version}: {name} / empty probes",
                added[name] / floor,
                "x",
                1.35 if is_light else 1.3,
            )
            show(
                f"{version}: bpftrace / {name}",
                added["bpftrace"] / added[name],
                "x",
                None,
                4 if is_light else 2.4,
            )
        show(
            f"{version}: a neighbour / untraced",
            min(times["neighbour"]) / min(times["alone"]),
            "x",
            1.05,
        )


def measure_links():
    driver = REAL_DRIVERS["595"]
    targets = [launcher("succeed", driver=driver) for _ in range(65)]
    for links in (1, 8, 64):
        with recording(targets[:links], narrow=True):
            show(f"595: record with {links} narrow links", launch_ns(targets[0]) / 1000, "µs")
