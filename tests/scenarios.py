"""Checks that run on the stand-in driver and on NVIDIA's, where every call returns `result`."""

import hashlib
from pathlib import Path

from harness import Recorder, launcher, record

DIRT = 0xDEAD << 32
GEOMETRY = "grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes"


def check_launch_arguments(driver, result, *options, **variables):
    trace = record(
        f"""
        numbers = [{DIRT} + n for n in range(11, 18)]
        config = pack("7IQQI", *range(21, 28), 0x2800, 0, 0)
        for times, suffix in ((2, ""), (3, "_ptsz")):
            for _ in range(times):
                getattr(cu, "LaunchKernel" + suffix)(0x1000, *numbers, 0x1800, 0, 0)
                getattr(cu, "LaunchCooperativeKernel" + suffix)(0x1100, *numbers, 0x1900, 0)
                getattr(cu, "LaunchKernelEx" + suffix)(config, 0x2000, 0, 0)
                getattr(cu, "GraphLaunch" + suffix)(0x3000, 2)
        cu.LaunchCooperativeKernelMultiDevice(pack("Q7IQQ", 0x4000, *range(41, 48), 0x4800, 0), 1, 0)
        cu.Launch(0x5000)
        cu.LaunchGrid(0x6000, {DIRT} + 61, {DIRT} + 62)
        cu.LaunchGridAsync(0x7000, 71, 72, 0x7800)
        """,
        *options,
        driver=driver,
        **variables,
    )
    unknown = (None,) * 5
    expected = {
        ("cuLaunchCooperativeKernelMultiDevice", 0x4000, *range(41, 48), 0x4800, 1),
        ("cuLaunch", 0x5000, None, None, *unknown, None, 1),
        ("cuLaunchGrid", 0x6000, 61, 62, *unknown, None, 1),
        ("cuLaunchGridAsync", 0x7000, 71, 72, *unknown, 0x7800, 1),
    }
    for times, suffix in ((2, ""), (3, "_ptsz")):
        expected |= {
            ("cuLaunchKernel" + suffix, 0x1000, *range(11, 18), 0x1800, times),
            ("cuLaunchCooperativeKernel" + suffix, 0x1100, *range(11, 18), 0x1900, times),
            ("cuLaunchKernelEx" + suffix, 0x2000, *range(21, 28), 0x2800, times),
        }
    found = trace.rows(f"SELECT api, handle, {GEOMETRY}, stream, count(*) FROM launches GROUP BY 1")
    assert set(found) == expected
    assert trace.rows("SELECT api, stream, count(*) FROM graph_launches GROUP BY 1") == [
        ("cuGraphLaunch", 2, 2),
        ("cuGraphLaunch_ptsz", 2, 3),
    ]
    assert trace.counts("result", "calls") == {result: 24}
    assert trace.counts("kernel") == {None: 19}
    return trace


def check_forked_tree(driver, **variables):
    trace = record(
        """
        import multiprocessing, subprocess

        def work(times, children=()):
            say(os.getpid(), os.getppid(), times)
            launch(0x1000, times)
            join(*[fork(lambda: work(n)) for n in children])

        def execute():
            code = "from workload import *; say(os.getpid(), os.getppid(), 7); launch(0x1000, 7)"
            subprocess.run([sys.executable, "-S", "-c", code], check=True)

        work(1)
        threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
        join(fork(lambda: work(2, (3, 4))))
        in_thread(lambda: join(fork(lambda: work(5))))
        worker = multiprocessing.get_context("fork").Process(target=work, args=(6,))
        worker.start()
        worker.join()
        execute()
        """,
        driver=driver,
        **variables,
    )
    made = {tuple(map(int, line.split())) for line in trace.stdout.splitlines()}
    assert len(made) == 7
    assert made == set(
        trace.rows(
            "SELECT pid, ppid, count(*) FROM launches JOIN processes USING (pid)"
            " WHERE grid_x = 1 AND launches.start_ns < launches.end_ns GROUP BY pid"
        )
    )
    execed = "SELECT count(*) FROM launches JOIN processes USING (pid) WHERE execed GROUP BY pid"
    assert sorted(trace.column(execed)) == [1, 7]
    assert not trace.warnings()


def footprint(pid):
    """A process's threads and mappings, and a digest of its libcuda's code."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    digest = hashlib.sha256()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in maps.splitlines():
            if "libcuda" in line and " r-xp " in line:
                start, end = (int(n, 16) for n in line.split()[0].split("-"))
                memory.seek(start)
                digest.update(memory.read(end - start))
    return sorted(Path(f"/proc/{pid}/task").iterdir()), maps, digest.hexdigest()


def check_target_is_untouched(driver, *options, env=None):
    target = launcher(driver=driver)
    target.ask("launch 1 10")
    threads, maps, code = footprint(target.pid)
    recorder = Recorder("-p", target.pid, *options, env=env)
    target.ask("launch 1 1000")
    during = footprint(target.pid)
    trace = recorder.stop()
    assert during[:2] == (threads, maps)
    assert during[2] != code, "the breakpoints should show"
    assert footprint(target.pid) == (threads, maps, code)
    assert trace.value("SELECT count(*) FROM launches") == 1000
