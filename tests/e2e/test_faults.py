"""What happens to the target and to the trace when things go wrong for gpbpf."""

import contextlib
import os
import pty
import random
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import (
    GPBPF,
    SLOWNESS,
    TIMEOUT,
    Process,
    Recorder,
    Target,
    Trace,
    build,
    environment,
    fresh_path,
    gpbpf,
    launcher,
    python,
    resident_mib,
    wait_until,
)
from live import Server
from scenarios import footprint
from strangers import layer

KILLS = int(os.environ.get("KILLS", "200"))
WAYS = ["links", "tracefs"]


def meta(trace, key):
    return trace.value("SELECT value FROM meta WHERE key = ?", key)


def tracefs_events():
    script = "mount -t tracefs none /sys/kernel/tracing; cat /sys/kernel/tracing/uprobe_events"
    listing = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script], capture_output=True, text=True, check=True
    ).stdout
    return set(re.findall(r"^p:gpbpf/(\w+)", listing, re.M))


def stop_and_list_children(pid):
    os.kill(pid, signal.SIGSTOP)
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return children


def kill_at_random(seed, kills):
    """Gives how many of the kills came before the recording, during it, and while it stopped."""
    chance, driver, phases = random.Random(seed), layer(name=f"driver{seed}"), [0, 0, 0]
    target = launcher(driver=driver)
    target.ask("launch 1 10")
    untouched = footprint(target.pid)
    began = time.monotonic()
    Recorder("-p", target.pid).stop()
    start_and_stop_s = time.monotonic() - began
    for number in range(kills):
        path, phase = fresh_path(), number % 3
        arguments = (
            ["record", "-p", target.pid, "-o", path]
            if number % 5
            else ["serve", "--listen", 0, "--libcuda", driver, "--budget", "0.5%"]
        )
        neighbour = launcher(driver=driver) if number % 4 == 0 else None
        tracer = Process(
            [GPBPF, *arguments],
            environment(None, GPBPF_ATTACH=WAYS[number % 7 == 0]),
            subprocess.PIPE,
        )
        if phase:
            assert tracer.process.stderr.readline().startswith(
                (b"gpbpf: recording", b"gpbpf: serving")
            )
        delay = chance.uniform(0, start_and_stop_s * (0.7, 0.3, 0.3)[phase])
        target.tell(f"pace 20000 {int(delay * 1000) + 10}")
        if phase == 2:
            tracer.process.send_signal(signal.SIGINT)
        time.sleep(delay)
        # As when its whole container is killed. Then the kernel can leave breakpoints behind.
        helpers = stop_and_list_children(tracer.pid) if number % 10 == 8 else []
        for helper in helpers:
            with contextlib.suppress(ProcessLookupError):
                os.kill(helper, signal.SIGKILL)
        tracer.process.kill()
        phases[phase] += tracer.process.wait(TIMEOUT) == -signal.SIGKILL
        assert int(target.read().split()[0]) > 0
        if helpers:
            Recorder("-p", target.pid).stop()
        wait_until(lambda: footprint(target.pid) == untouched)
        assert not neighbour or neighbour.finish() == 0
        if phase and path.exists():
            assert Trace(path).value("PRAGMA integrity_check") == "ok"
            assert phase == 2 or not meta(Trace(path), "complete")
            gpbpf("stats", path)
        tracer.close()
    assert target.finish() == 0
    return phases


@pytest.mark.slow
def test_kill_9_at_random_moments():
    with ThreadPoolExecutor() as pool:
        phases = list(pool.map(kill_at_random, range(4), [KILLS // 4] * 4))
    assert all(sum(counts) > KILLS // 20 for counts in zip(*phases, strict=False))
    left = tracefs_events()
    Recorder("-p", launcher().pid, env=environment(None, GPBPF_ATTACH="tracefs")).stop()
    assert not left & tracefs_events()


@pytest.mark.guest
def test_a_killed_recording_is_readable_up_to_its_last_second_and_says_so():
    target = launcher()
    untouched = footprint(target.pid)
    recorder = Recorder("-p", target.pid)
    made = int(target.ask("pace 2000 500").split()[0])
    target.tell("pace 100 60000")
    time.sleep(SLOWNESS)
    recorder.process.kill()
    recorder.process.wait()
    wait_until(lambda: footprint(target.pid) == untouched)
    trace = Trace(recorder.path)
    assert trace.value("SELECT count(*) FROM launches") >= made
    assert not meta(trace, "complete")
    assert "incomplete" in gpbpf("stats", trace.path).stderr


def test_kill_9_leaves_the_command_running():
    recorder = Recorder(
        "--", *python("pause(); launch(function('k'), 3); say('alive')"), env=environment()
    )
    recorder.read()
    recorder.process.kill()
    recorder.process.wait()
    assert recorder.ask() == "alive"


def on_small_disk(size):
    """A prefix after which `disk` is that small. The trace is copied out when gpbpf has ended."""
    os.mkdir("disk")
    script = f'mount -t tmpfs -o size={size} none disk; trap : INT; "$@"; status=$?; cp disk/*.db* .; exit $status'
    return ["unshare", "--mount", "sh", "-c", script, "sh"]


def flood_until_it_stops(recorder, target):
    made = 0
    while recorder.process.poll() is None:
        made += int(target.ask("pace 200000 100").split()[0])
        assert made < 2e7
    return made


def test_it_stops_before_the_disk_is_full():
    target = launcher()
    recorder = Recorder("-p", target.pid, "-o", "disk/t.db", prefix=on_small_disk("16m"))
    flood_until_it_stops(recorder, target)
    recorder.wait()
    trace = Trace("t.db")
    assert meta(trace, "complete") and "disk_full" in trace.warnings()
    assert trace.path.stat().st_size < 16 << 20


def test_a_disk_that_someone_else_fills():
    target = launcher()
    recorder = Recorder("-p", target.pid, "-o", "disk/t.db", prefix=on_small_disk("200m"))
    target.ask("launch 1 1000")
    time.sleep(1)
    subprocess.run(
        ["dd", "if=/dev/zero", f"of=/proc/{recorder.pid}/cwd/disk/filler", "bs=1M"], check=False
    )
    flood_until_it_stops(recorder, target)
    recorder.wait(1)
    assert "disk is full; it holds what was recorded before" in recorder.said
    assert Trace("t.db").value("SELECT count(*) FROM launches") >= 1000
    assert not meta(Trace("t.db"), "complete")


def test_max_size():
    target = launcher()
    recorder = Recorder("-p", target.pid, "--max-size", "4M")
    flood_until_it_stops(recorder, target)
    trace = recorder.wait()
    assert meta(trace, "complete") and "max_size" in trace.warnings()
    assert 4 << 20 <= trace.path.stat().st_size < 8 << 20
    assert "default 10G" in gpbpf("record", "--help").stdout


@pytest.mark.slow
def test_a_stalled_disk_costs_calls_that_are_counted_but_no_memory_and_no_waiting():
    shim = build("slow_disk.c", "slow_disk.so", "-shared", "-fPIC")
    target = launcher()
    recorder = Recorder("-p", target.pid, env=environment(None, LD_PRELOAD=shim))
    Path("stalled").touch()
    target.ask("launch 1 1000000")
    before = resident_mib(recorder.pid)
    target.ask("launch 1 1000000")
    assert resident_mib(recorder.pid) - before < 16
    os.unlink("stalled")
    trace = recorder.stop()
    assert trace.lost() > 0
    assert trace.value("SELECT count(*) FROM launches") + trace.lost() == 2000000


def test_a_closed_terminal_finishes_the_trace():
    target = launcher()
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", GPBPF, "record", "-p", str(target.pid), "-o", "t.db"]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment(None)
    ) as recorder:
        os.close(theirs)
        while b"recording" not in os.read(ours, 4096):
            pass
        target.ask("launch 1 50")
        os.close(ours)
        assert recorder.wait(TIMEOUT) == 0
    assert meta(Trace("t.db"), "complete") and meta(Trace("t.db"), "calls") == 50


def test_few_file_descriptors():
    for command in (["record", "--", "touch", "ran"], ["top", "--once"], ["serve", "--listen", 0]):
        said = gpbpf(*command, prefix=["prlimit", "--nofile=20"], status=1).stderr
        assert said.count("\n") == 1 and not os.listdir()
    needed = re.search(r"open files is 20, and gpbpf needs (\d+)", said)[1]
    gpbpf("record", "--", "true", prefix=["prlimit", f"--nofile=20:{needed}"])

    # The files that a job maps must not use up what its driver needs.
    for number in range(int(needed) + 50):
        shutil.copy("/bin/true", f"lib{number}.so")
    target = Target(
        f"""
        import glob, mmap
        pause()
        kept = [mmap.mmap(os.open(path, 0), 0, mmap.MAP_PRIVATE, mmap.PROT_EXEC) for path in glob.glob('lib*.so')]
        time.sleep(0.5); cu.path = '{layer()}/libcuda' + '.so.1'; cu.Init(0); time.sleep(0.5); launch(function('k'), 3); pause()
    """,
        driver=None,
    )
    recorder = Recorder("-p", target.pid, prefix=["prlimit", f"--nofile={needed}"])
    target.ask()
    trace = recorder.stop()
    assert trace.counts("kernel") == {"k": 3}
    assert "few_descriptors" in trace.warnings()


@pytest.mark.guest
@pytest.mark.parametrize("way", WAYS)
def test_several_gpbpf_at_once(way):
    target = launcher()
    env = environment(None, GPBPF_ATTACH=way)
    first, second = (
        Recorder("-p", target.pid, env=env),
        Recorder("-p", target.pid, "--light", env=env),
    )
    server = Server("--budget", "100%", GPBPF_ATTACH=way)
    target.ask("launch 1 100")
    assert first.stop().counts("pid") == {target.pid: 100}
    target.ask("launch 1 20")
    assert server.scrape()("calls_total", kind="launch") == 120
    assert second.stop().counts("pid") == {target.pid: 120}
