"""python3 tests/gpu/run.py FOLDER [--rehearse]: answers on a GPU what only a GPU can answer.

It needs PyTorch and what `make gpu-kit` has built, and no network. It ends within 8 minutes, goes
on past a check that fails, and leaves answers.json and small traces in FOLDER.
"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

HERE = Path(__file__).resolve().parent
KIT = HERE.parent.parent / "build/portable"
os.environ.update(GPBPF=str(KIT / "gpbpf"), PYTHONPATH=str(HERE.parent), TEST_SLOWNESS="2")
sys.path.insert(0, str(HERE.parent))

from harness import FIXTURES, STANDIN, Process, Recorder, Target, environment, gpbpf  # noqa: E402
from live import Server  # noqa: E402

REHEARSES = "--rehearse" in sys.argv
LIBRARIES = f"{STANDIN}:{FIXTURES}/cupti" if REHEARSES else None
COMMAND = [sys.executable, HERE / "job.py", "standin" if REHEARSES else "cuda"]
WORKLOADS = ["elementwise", "gemm", "convolution", "attention", "triton", "graph"]
STEPS = 20
facts = {}


def order(job, line):
    result = json.loads(job.ask(line))
    assert "error" not in (result or {}), result
    return result


def start_job(warm=(), **variables):
    job = Target(COMMAND, LIBRARIES, **variables)
    for name in warm:
        job.ask(f"run {name} 3")
    return job


def record_job(*options):
    recorder = Recorder(*options, "--", *COMMAND, env=environment(LIBRARIES))
    assert recorder.read() == "ready"
    return recorder


def keep(trace, name):
    shutil.move(trace.path, name)


def bpf_and_uprobes_work():
    status = json.loads(gpbpf("status", "-f", "json", status=None).stdout)
    facts["bpf"] = status["ok"]
    return status["ok"], status


def launch_counts_equal_cuptis():
    assert facts["bpf"], "needs BPF"
    recorder, spans = record_job("--gpu-times"), {}
    for name in WORKLOADS:
        recorder.ask(f"run {name} 3")
        spans[name] = json.loads(recorder.ask(f"run {name} {STEPS}"))
    trace, counts = recorder.wait(), {}
    for name, span in spans.items():
        within = f"start_ns BETWEEN {span.get('start', 0)} AND {span.get('end', 0)}"
        counts[name] = (
            span.get("error")
            or trace.rows(
                f"SELECT (SELECT count(*) FROM launches WHERE NOT captured AND {within})"
                f" + (SELECT total(kernels) FROM graph_launches WHERE {within}),"
                f" (SELECT count(*) FROM gpu_work WHERE kind = 'kernel' AND {within})"
            )[0]
        )
    warnings = sorted(trace.warnings())
    keep(trace, "whole.db")
    return all(len(pair) == 2 and pair[0] == pair[1] > 0 for pair in counts.values()), {
        "ours, CUPTI's": counts,
        "warnings": warnings,
    }


def names_are_learned_after_a_late_attach():
    job = start_job(WORKLOADS, CUDA_INJECTION64_PATH=KIT / "census.so", CENSUS="census.txt")
    rows = [line.split() for line in Path("census.txt").read_text().splitlines()]
    true = {handle: name for kind, handle, name in rows if kind == "launch"}
    origins = {handle: api for kind, handle, api in rows if kind == "lookup"}
    if facts["bpf"]:
        recorder = Recorder("-p", job.pid)
        for name in WORKLOADS:
            job.ask(f"run {name} 3")
        trace = recorder.stop()
        learned = dict(trace.rows("SELECT printf('0x%x', handle), kernel FROM launches"))
        keep(trace, "late.db")
    else:
        listing = subprocess.check_output([KIT / "learn_names", str(job.pid), *true], text=True)
        learned = dict.fromkeys(true) | dict(map(str.split, listing.splitlines()))
    job.finish()
    verdicts = Counter(
        "unnamed" if not name else "right" if name == true.get(handle) else "wrong"
        for handle, name in learned.items()
    )
    return set(verdicts) == {"right"}, {
        "names": verdicts,
        "launched handles come from": Counter(origins.get(h, "no export") for h in true),
    }


def calls_in_a_step():
    def census(steps):
        job = start_job(
            ["convolution"], CUDA_INJECTION64_PATH=KIT / "census.so", CENSUS="census.txt"
        )
        order(job, f"run convolution {steps}")
        job.finish()
        rows = map(str.split, Path("census.txt").read_text().splitlines())
        return Counter({name: int(count) for kind, count, name in rows if kind == "count"})

    per_step = {name: count / 100 for name, count in (census(101) - census(1)).most_common()}
    return bool(per_step), per_step


def gpu_times_agree_with_events():
    job = record_job("--gpu-times") if facts["bpf"] else start_job()
    job.ask("run gemm 3")
    order(job, "loaders")
    span = order(job, f"events gemm {STEPS}")
    if facts["bpf"]:
        trace = job.wait()
        source, measured = (
            "--gpu-times",
            trace.value(
                f"SELECT total(end_ns - start_ns) FROM gpu_work WHERE start_ns > {span['start']}"
            ),
        )
        keep(trace, "loaders.db")
    else:
        source, measured = (
            "torch.profiler",
            (order(job, f"profile gemm {STEPS}") or {}).get("kernel_ns"),
        )
    agrees = bool(span["events_ns"] and measured) and abs(measured / span["events_ns"] - 1) < 0.05
    return agrees if span["events_ns"] else None, {source: measured, "events": span["events_ns"]}


def slowdowns():
    models = {"elementwise": 200, "gemm": 50}

    def seconds(job, command="run"):
        runs = {
            name: [order(job, f"{command} {name} {steps}") for _ in range(3)]
            for name, steps in models.items()
        }
        return {
            name: statistics.median(run["seconds"] for run in found)
            for name, found in runs.items()
            if found[0]
        }

    job = start_job(models)
    times = {"untraced": seconds(job)}
    for options in ((), ("--light",)) if facts["bpf"] else ():
        recorder = Recorder("-p", job.pid, *options)
        times[" ".join(["record", *options])] = seconds(job)
        recorder.stop().path.unlink()
    if facts["bpf"]:
        server = Server(driver=LIBRARIES)
        times["serve"] = seconds(job)
        server.stop()
    times["torch.profiler"] = seconds(job, "profile")
    job.finish()
    times["bare CUPTI"] = seconds(start_job(models, CUDA_INJECTION64_PATH=KIT / "census.so"))
    added = {
        tool: {name: s / times["untraced"][name] - 1 for name, s in found.items()}
        for tool, found in times.items()
    }
    ours, theirs = (added.get(tool, {}).get("elementwise") for tool in ("record", "torch.profiler"))
    return None if ours is None or theirs is None else ours <= theirs / 2, added


# With the seconds that each may take.
CHECKS = {
    bpf_and_uprobes_work: 10,
    launch_counts_equal_cuptis: 110,
    names_are_learned_after_a_late_attach: 90,
    calls_in_a_step: 60,
    gpu_times_agree_with_events: 60,
    slowdowns: 130,
}


def give_up(*_):
    raise TimeoutError("out of time")


def main():
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    signal.signal(signal.SIGALRM, give_up)
    answers = {"on": "the stand-in driver" if REHEARSES else "a GPU"}
    facts["bpf"] = False
    for check, limit in CHECKS.items():
        start = time.monotonic()
        signal.alarm(limit)
        try:
            passed, detail = check()
        except Exception as error:
            passed, detail = False, repr(error)
        signal.alarm(0)
        while Process.started:
            Process.started.pop().kill()
        answers[check.__name__] = {"passed": passed, "detail": detail}
        verdict = {True: "passed", False: "FAILED", None: "not judged"}[passed]
        print(
            f"{check.__name__}: {verdict} in {time.monotonic() - start:.0f} s\n  {json.dumps(detail)}",
            flush=True,
        )
        Path("answers.json").write_text(json.dumps(answers, indent=2))
    return any(answers[check.__name__]["passed"] is False for check in CHECKS)


sys.exit(main())
