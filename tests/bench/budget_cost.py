"""Whether `serve` keeps its budget and its accuracy, on NVIDIA's real driver, and what it uses."""

import os
import statistics
import subprocess
import time

from figures import show
from harness import (
    REAL_DRIVERS,
    ROOT,
    Process,
    cpu_seconds,
    environment,
    launcher,
    read_line,
    resident_mib,
)
from launch_cost import launch_ns
from live import Server

DRIVER = REAL_DRIVERS["595"]
RATE = 18500
SECONDS = int(os.environ.get("BENCH_SECONDS", "60"))


def calibrate(target):
    """A trap's cost under `serve`'s own program, and the stall for one window, as the target sees them."""
    untraced = launch_ns(target)
    server = Server("--budget", "100%", driver=DRIVER)
    # In bursts so short that even a budget of 100% leaves the probe on.
    trap_ns = (
        statistics.median(float(target.ask("launch 1 2000").split()[1]) for _ in range(21))
        - untraced
    )
    server.stop()
    stalls = []
    for _ in range(5):
        idle = int(target.ask("stalls 2000"))
        cycler = Process(
            [ROOT / "build/bare_probe", DRIVER / "libcuda.so.1", "cycle"],
            environment(None),
            subprocess.PIPE,
        )
        read_line(cycler.process.stderr)
        stalls.append((int(target.ask("stalls 2000")) - idle) / int(cycler.ask()))
    return trap_ns, max(statistics.median(stalls), 0)


def run_phases(server, target, phases, costs):
    """Gives the overhead in percent, and the estimate over the truth. The target counts its own traps."""
    before = server.scrape()
    made = seconds = traps = 0
    for order in phases:
        target.tell(f"pace {order}")
        answer = target.process.stdout.readline().split()
        made, seconds, traps = (
            made + int(answer[0]),
            seconds + float(answer[1]),
            traps + int(answer[2]),
        )
    after = server.scrape()
    counted, sites = (
        after(name, **labels) - before(name, **labels)
        for name, labels in (("calls_total", {"kind": "launch"}), ("window_sites_total", {}))
    )
    return (traps * costs[0] + sites * costs[1]) / seconds / 1e7, counted / made


def show_run(name, target, budget, phases, costs):
    server = Server("--budget", f"{budget}%", driver=DRIVER)
    overhead, ratio = run_phases(server, target, phases, costs)
    server.stop()
    show(f"{name}: overhead / budget of {budget}%", overhead / budget, "x", 1)
    show(f"{name}: error of the rate", abs(ratio - 1) * 100, "%", 10)


def measure_budget():
    target = launcher("succeed", driver=DRIVER)
    costs = calibrate(target)
    show("a trap", costs[0] / 1000, "µs")
    show("a window's stall", costs[1] / 1000, "µs")
    length = SECONDS * 1000
    show_run("18,500 a second", target, 0.1, [f"{RATE} {length}"], costs)
    show_run("18,500 a second", target, 0.05, [f"{RATE} {length}"], costs)
    show_run("185,000 a second", target, 0.1, [f"{10 * RATE} {length}"], costs)
    jumps = [f"{rate} {length // 6}" for rate in (100, 10 * RATE, 100, RATE, 10 * RATE, 1000)]
    show_run("jumping from 100 to 185,000", target, 0.1, jumps, costs)


def measure_bursts():
    target = launcher("succeed", driver=DRIVER)
    show_run(
        "18,500 a second, in bursts of a fifth of the time",
        target,
        0.1,
        [f"{RATE} {SECONDS * 10000} 20"],
        calibrate(target),
    )


def measure_server():
    targets = [launcher("succeed", driver=DRIVER) for _ in range(64)]
    server = Server(driver=DRIVER)
    for target in targets:
        target.tell(f"pace 2000 {SECONDS * 1000 + 5000}")
    time.sleep(5)
    before = cpu_seconds(server.pid)
    for _ in range(4):
        time.sleep(SECONDS / 4)
        assert len(server.scrape().pids()) == 64
    show(
        "CPU with 64 busy processes and 4 scrapes a minute",
        (cpu_seconds(server.pid) - before) / SECONDS * 100,
        "%",
        0.5,
    )
    show("resident", resident_mib(server.pid), "MiB", 64)
    for target in targets:
        target.read()
    for done in (20000, 40000, 60000, 80000, 100000):
        for _ in range(20):
            targets[0].ask("churn 1000 2")
        metrics = server.scrape()
        show(f"resident after {done:,} short-lived processes", resident_mib(server.pid), "MiB", 64)
    show("counts lost", metrics("lost_total"), at_most=0)
