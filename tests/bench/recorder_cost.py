"""What the recorder itself uses, and how fast it starts and stops."""

import os
import signal
import time

from figures import show
from harness import REAL_DRIVERS, Recorder, cpu_seconds, launcher, resident_mib

SECONDS = 30


def measure_flood():
    target = launcher("succeed", driver=REAL_DRIVERS["595"])
    recorder = Recorder("-p", target.pid)
    before = cpu_seconds(recorder.pid)
    target.tell(f"flood 2 {SECONDS * 1000}")
    resident = []
    for _ in range(SECONDS):
        time.sleep(1)
        resident.append(resident_mib(recorder.pid))
    made = int(target.read().split()[0])
    cpu = cpu_seconds(recorder.pid) - before
    start = time.monotonic()
    recorder.signal(signal.SIGINT)
    recorder.expect("gpbpf: wrote")
    ready = time.monotonic() - start
    trace = recorder.wait()
    assert trace.value("SELECT count(*) FROM launches") + trace.lost() == made
    show("launches a second, two threads", made / SECONDS / 1e6, "M")
    show("lost", trace.lost(), at_most=0)
    show("recorder CPU per launch", cpu / made * 1e6, "µs", 0.7)
    show("file per launch", trace.path.stat().st_size / made, "B", 32)
    show(
        "resident beside the rings, most in the first half",
        max(resident[: SECONDS // 2]),
        "MiB",
        64,
    )
    show(
        "resident beside the rings, most in the second half",
        max(resident[SECONDS // 2 :]),
        "MiB",
        64,
    )
    show("Ctrl-C to trace ready", ready, "s", 1)
    trace.path.unlink()


def measure_latency():
    target = launcher("succeed", driver=REAL_DRIVERS["595"])
    for way in ("links", "tracefs"):
        start = time.monotonic()
        recorder = Recorder("-p", target.pid, env={**os.environ, "GPBPF_ATTACH": way})
        show(f"command to recording, through {way}", time.monotonic() - start, "s", 1)
        target.ask("launch 1 100000")
        start = time.monotonic()
        recorder.stop()
        show(f"Ctrl-C to exit, through {way}", time.monotonic() - start, "s", 1)
