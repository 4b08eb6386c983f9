"""Every command on a small and a large job of each shape. Ten times the job may take ten times as long."""

import os
import subprocess
import time

from figures import show
from harness import GPBPF, Recorder, Target, cpu_seconds, environment, resident_mib
from live import Server

SETUP = "cu.Init(0); use_device(); owner = module(); k = function('_Z1kv', owner)\n"
SHAPES = {
    "kernels": (
        10000,
        "all = [function(f'_Z6k{i:05}IfEvPT_', owner) for i in range(N)]; pause()\nfor _ in range(20): [launch(each) for each in all]; cu.CtxSynchronize()",
    ),
    "processes": (
        64,
        "pause()\ndef work():\n cu.Init(0)\n for _ in range(100): launch(k, 30); cu.CtxSynchronize(); time.sleep(0.005)\njoin(*[fork(work) for _ in range(N)])",
    ),
    "threads": (
        2000,
        "go = threading.Event()\ndef work():\n go.wait()\n for _ in range(10): launch(k, 10); time.sleep(0.05)\nall = [threading.Thread(target=work) for _ in range(N)]; [each.start() for each in all]; pause(); go.set(); [each.join() for each in all]",
    ),
    "frames": (
        200,
        "def down(n): return next(map(down, [n - 1])) if n else (launch(k, 20), cu.MemFree_v2(out(cu.MemAlloc_v2, 8)), spin(0.001))\npause()\nfor i in range(1500): down(N - i % 10)",
    ),
}
OPTIONS = [
    [],
    ["--light"],
    ["--kernel", "k0"],
    ["-t", "cuda,sched,osrt"],
    ["--sample", "999"],
    ["--ring", "10s"],
]
FORMATS = ("perfetto", "html", "flamegraph", "folded", "pprof", "nsys")


def timed(*arguments):
    """Gives the seconds and the most MiB."""
    start = time.monotonic()
    process = subprocess.Popen(
        [GPBPF, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=environment(None),
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, arguments
    return time.monotonic() - start, usage.ru_maxrss / 1024


def time_readers(path):
    listing = subprocess.run(
        [GPBPF, "stats", "--list"], capture_output=True, text=True, check=True
    ).stdout
    reports = [line.split()[0] for line in listing.splitlines()[1:] if "gpu" not in line.split()[0]]
    commands = {
        "explain": ["explain"],
        "diff": ["diff", path],
        **{f"stats -r {name}": ["stats", "-f", "csv", "-r", name] for name in reports},
        **{f"export {name}": ["export", "-f", name, "-o", f"out.{name}"] for name in FORMATS},
    }
    return {name: timed(*command, path) for name, command in commands.items()}


def time_commands(code):
    costs, first = {}, None
    for options in OPTIONS:
        target = Target(code)
        start = time.monotonic()
        recorder = Recorder("-p", target.pid, *options)
        started = time.monotonic() - start
        target.ask()
        cpu, resident, start = (
            cpu_seconds(recorder.pid),
            resident_mib(recorder.pid),
            time.monotonic(),
        )
        trace = recorder.stop()
        costs[" ".join(["record", *options, "CPU"])] = cpu, resident
        costs[" ".join(["record", *options, "start and stop"])] = (
            started + time.monotonic() - start,
            0,
        )
        first = first or trace.path
        target.finish()
    target, server = Target(code), Server("--budget", "100%")
    target.ask()
    server.scrape()
    costs["serve CPU"] = cpu_seconds(server.pid), resident_mib(server.pid)
    server.stop()
    costs["top --once"] = timed("top", "--once", "-i", "100ms")
    target.finish()
    return {**costs, **time_readers(first)}


def measure():
    for shape, (size, code) in SHAPES.items():
        small, large = (
            time_commands(f"N = {n}; {SETUP}{code}\npause()") for n in (size // 10, size)
        )
        for name in sorted(large, key=lambda name: -large[name][0])[
            : int(os.environ.get("BENCH_ROWS", "4"))
        ]:
            show(f"{size:,} {shape}: {name}", large[name][0], "s")
        # A hundredth of a second is noise.
        growth, name = max((large[name][0] / max(small[name][0], 0.02), name) for name in large)
        show(f"{shape}: worst growth, {name}", growth, "x", 12)
        resident, name = max((large[name][1], name) for name in large)
        show(f"{shape}: most memory, {name}", resident, "MiB", 512)
