"""`top`, for scripts and in a real terminal."""

import json
import re
import time
from pathlib import Path

import pytest
from harness import FIXTURES, GPBPF, Process, Target, Trace, environment, gpbpf, wait_until
from live import Terminal, top_once

# 6 ms of waiting and 4 ms of sleep, with the lookups long past.
LOOP = """
    cu.Init(0); owner = module(); kernels = [function(name, owner) for name in {names}]
    cu.standin_set_work(1000000, 0, {spins}); say('ready')
    while True:
        for count, each in enumerate(kernels, 1): launch(each, count)
        cu.CtxSynchronize(); time.sleep(0.004)
"""


def loop(names=("_Z3addPf", "_Z3mulPf", "softmax"), spins=0, **variables):
    return Target(LOOP.format(names=names, spins=spins), **variables)


@pytest.mark.timing
@pytest.mark.parametrize("spins", [0, 1])
def test_once_gives_rates_times_and_names_after_a_late_attach(spins):
    target = loop(spins=spins, SLURM_JOB_ID=77, RANK=3)
    idle = Target("cu.load(); fork(sys.stdin.read); pause()")
    Path("users").write_text(f"1 {target.pid}\n")
    view = top_once(LD_LIBRARY_PATH=FIXTURES / "nvml", STANDIN_GPU_USERS="users")
    busy, quiet = view["processes"]
    assert [gpu["utilization_percent"] for gpu in view["gpus"]] == [40, 41]
    assert (busy["pid"], busy["user"], busy["job"], busy["rank"]) == (target.pid, "root", "77", 3)
    assert (busy["gpus"], busy["gpu_memory_bytes"], busy["allocated_since_attach"]) == (
        "1",
        3 << 30,
        True,
    )
    assert 450 < busy["calls"]["launch"]["per_second"] < 620
    assert not busy["calls"]["launch"]["estimated"]
    assert 0.45 < busy["gpu_wait"] < 0.7 and 0.3 < busy["blocked"] < 0.5
    assert [kernel["demangled"] for kernel in busy["kernels"]] == [
        "softmax",
        "mul(float*)",
        "add(float*)",
    ]
    assert (quiet["pid"], quiet["gpu_wait"], quiet["kernels"]) == (idle.pid, None, [])
    idle.finish()


@pytest.mark.timing
def test_a_starved_thread_is_runnable():
    pin = "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    Target(pin + "say('ready'); spin(999)")
    Target(pin + "k = function('k'); say('ready')\nwhile True: launch(k); spin(0.001)")
    assert 0.35 < top_once()["processes"][0]["runnable"] < 0.75


def test_the_owner_comes_from_the_cgroup(cgroup):
    uid = "0a1b2c3d-1111-2222-3333-444455556666"
    outer = cgroup("pids", {}, {}).parent
    inner = (
        outer
        / f"kubepods-pod{uid.replace('-', '_')}.slice"
        / "job_42"
        / f"cri-containerd-{'ab' * 32}.scope"
    )
    inner.mkdir(parents=True)
    target = Target(
        f"open('{inner}/cgroup.procs', 'w').write('0'); cu.load(); pause()", SLURM_JOB_ID=1
    )
    (process,) = top_once("-i", "100ms")["processes"]
    target.finish()
    for folder in (inner, *inner.parents[:2]):
        folder.rmdir()
    assert (process["pod"], process["job"], process["container"]) == (uid, "42", "ab" * 32)


def test_json_goes_on_and_a_later_process_shows_at_the_next_line():
    top = Process([GPBPF, "top", "-f", "json", "-i", "300ms"], environment(None))
    assert json.loads(top.read())["processes"] == []
    target = Target("cu.load(); pause()")
    started = time.time()
    while (view := json.loads(top.read()))["time"] < started + 0.2:
        pass
    assert [process["pid"] for process in view["processes"]] == [target.pid]
    top.process.stdout.close()
    assert top.process.wait(10) == 1


def test_a_pipe_gets_one_table():
    assert "No process uses CUDA" in gpbpf("top", "-i", "100ms").stdout
    assert "choose from launches" in gpbpf("top", "--sort", "size", status=2).stderr


def test_in_a_terminal():
    slow = loop(SLURM_JOB_ID=4711)
    terminal = Terminal([GPBPF, "top", "-i", "200ms"], LD_LIBRARY_PATH=FIXTURES / "nvml")
    terminal.shows(r"Stand-in GPU +40.0% +▄+ +10.0 GiB +▂+ +250 +█+$")
    fast = Target(
        r"k = function('\x1b[2Jevil'); say('ready')"
        + "\nwhile True: launch(k, 50); time.sleep(0.001)"
    )
    terminal.shows(rf"^ *{fast.pid} .* ~[\d,]+ .*\n *{slow.pid} .* job 4711 ")
    terminal.press("S")
    terminal.shows(rf"reversed(?s:.*)^ *{slow.pid} .*\n *{fast.pid} ")
    terminal.press("s", "s", "s", "S", "/", "4711", "Enter")
    assert not re.search(
        rf"^ *{fast.pid} ", terminal.shows(r"by wait +filter: 4711(?s:.*)q quit"), re.M
    )
    terminal.press("Enter")
    terminal.shows(r"^Job +4711(?s:.*)waiting for the GPU(?s:.*)mul\(float\*\)")
    terminal.press("r")
    terminal.shows(f"Recording process {slow.pid}")
    wait_until(lambda: Path("trace1.db").exists() and Path("trace1.db").stat().st_size)
    terminal.press("r")
    terminal.shows("wrote trace1.db")
    assert set(Trace("trace1.db").counts("pid")) == {slow.pid}
    terminal.press("Left", "/", "BSpace", "BSpace", "BSpace", "BSpace", "Enter")
    for columns, rows in ((20, 4), (1, 1), (160, 50)):
        terminal.tmux("resize-window", "-x", columns, "-y", rows)
        time.sleep(0.3)
    screen = terminal.shows(r"Top kernel(?s:.*)softmax")
    assert screen.splitlines()[49].startswith("↑↓ choose")
    terminal.press("q")
    terminal.shows("^status 0")
