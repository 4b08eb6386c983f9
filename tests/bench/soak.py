"""make soak [SOAK_MINUTES=20]: mixed load with process churn, under `record`, `--ring` and `serve`."""

import os
import signal
import sys
import tempfile
import time
from collections import Counter

from figures import show
from harness import Recorder, Target, launcher, resident_mib
from live import Server

MINUTES = float(sys.argv[1]) if sys.argv[1:] else 20
MIXED = """
    import subprocess
    cu.Init(0); use_device(); pause()
    while True:
        owner = module(); k = function(f'_Z9k{time.monotonic_ns() % 10**8:08}v', owner); memory = out(cu.MemAlloc_v2, MIB)
        in_thread(lambda: launch(k, 100)); cu.MemcpyHtoDAsync_v2(memory, 1, 64, 0); cu.CtxSynchronize()
        cu.standin_fail_next(1); cu.MemFree_v2(0); cu.MemFree_v2(memory); cu.ModuleUnload(owner)
        subprocess.run(['true']); pause()
"""
MIXED_CALLS = 108

with tempfile.TemporaryDirectory(dir=".") as folder:
    os.chdir(folder)
    steady, parent, mixed = launcher(), launcher(), Target(MIXED)
    pids = f"{steady.pid},{parent.pid},{mixed.pid}"
    tracers = {
        "record": Recorder("-p", pids, "--max-size", "100G"),
        "--ring": Recorder("-p", pids, "--ring", "5s"),
        "serve": Server(),
    }
    made, usage, end = Counter(), [], time.monotonic() + MINUTES * 60
    while time.monotonic() < end:
        steady.tell("pace 100000 2000")
        for _ in range(10):
            mixed.ask()
            made["children"] += 5 * len(parent.ask("churn 3 5").split())
            made["mixed"] += MIXED_CALLS
            time.sleep(0.1)
        made["steady"] += int(steady.read().split()[0])
        usage.append(
            {
                name: (resident_mib(each.pid), len(os.listdir(f"/proc/{each.pid}/fd")))
                for name, each in tracers.items()
            }
        )
        if len(usage) % 100 == 0:
            tracers["--ring"].signal(signal.SIGUSR2)
            tracers["serve"].scrape()
    estimate = tracers["serve"].scrape()("calls_total", pid=steady.pid, kind="launch")
    trace = tracers["record"].stop()
    tracers["--ring"].stop()
    tracers["serve"].stop()
    for each in (steady, parent, mixed):
        each.close()
    total = sum(made.values())
    show("calls", total / 1e6, "M", at_least=100)
    show("short-lived processes", made["children"] / 5 + made["mixed"] / MIXED_CALLS)
    show("lost", trace.lost())
    show("serve's error on the busiest process", abs(estimate / made["steady"] - 1) * 100, "%", 10)
    quarter = len(usage) // 4
    for name in tracers:
        for index, (what, unit) in enumerate((("resident", "MiB"), ("descriptors", ""))):
            for part, readings in (
                ("second", usage[quarter : 2 * quarter]),
                ("last", usage[-quarter:]),
            ):
                show(
                    f"{name}: {what}, most in the {part} quarter",
                    max(each[name][index] for each in readings),
                    unit,
                )
    assert trace.value("SELECT count(*) FROM calls") + trace.lost() == total
    print("Recorded plus lost equals made.")
    if os.environ.get("SOAK_TRACE"):
        trace.path.rename(os.environ["SOAK_TRACE"])
