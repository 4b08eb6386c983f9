"""Each call is recorded once, with its arguments and its result."""

import signal
import subprocess

import pytest
import scenarios
from harness import (
    FIXTURES,
    PROVABLE_STANDINS,
    Recorder,
    Target,
    environment,
    launcher,
    record,
    wait_until,
)

each_shape = pytest.mark.parametrize("driver", PROVABLE_STANDINS, ids=lambda path: path.name)
each_mode = pytest.mark.parametrize("options", [(), ("--light",)], ids=["timed", "light"])


@each_shape
@each_mode
def test_launch_arguments(driver, options):
    trace = scenarios.check_launch_arguments(driver, 0, *options)
    assert not trace.warnings()
    untimed = trace.value("SELECT count(*) FROM calls WHERE end_ns ISNULL")
    assert untimed == (23 if options else 0)


def test_an_unknown_shape_falls_back_and_says_so():
    trace = scenarios.check_launch_arguments(FIXTURES / "UNPROVABLE", 0)
    assert trace.warnings() == {"fallback_sites"}


def test_attach_through_tracefs():
    scenarios.check_launch_arguments(PROVABLE_STANDINS[0], 0, GPBPF_ATTACH="tracefs")
    scenarios.check_forked_tree(PROVABLE_STANDINS[0], GPBPF_ATTACH="tracefs")
    env = environment(None, GPBPF_ATTACH="tracefs")
    scenarios.check_target_is_untouched(PROVABLE_STANDINS[0], env=env)


@each_shape
@each_mode
def test_the_target_is_untouched(driver, options):
    scenarios.check_target_is_untouched(driver, *options)


def test_times_and_threads_are_the_programs_own():
    trace = record("""
        cu.standin_set_work(50_000_000, 0, 0)
        def work():
            launch(function("slow"))
            start = time.monotonic_ns()
            cu.CtxSynchronize()
            say(start, time.monotonic_ns(), os.getpid(), threading.get_native_id())
        in_thread(work)
    """)
    before, after, *ids = map(int, trace.stdout.split())
    ((start, end, *found),) = trace.rows(
        "SELECT start_ns, end_ns, pid, tid FROM calls WHERE api = 'cuCtxSynchronize'"
    )
    assert found == ids
    assert before < start < end < after
    assert end - start > (after - before) / 2


@each_shape
@each_mode
def test_each_failure_is_recorded_once(driver, options):
    trace = record(
        """
        f = function("k")
        for code, call in [
            (701, lambda: launch(f)),
            (2, lambda: cu.MemAlloc_v2(bytes(8), 4096)),
            (400, lambda: cu.FuncSetAttribute(f, 0, 0)),
            (201, lambda: cu.CtxGetCurrent(0)),
            (700, lambda: cu.StreamQuery(0)),
            (600, lambda: cu.StreamQuery(0)),
            (4242, cu.CtxSynchronize),
        ]:
            cu.standin_fail_next(code)
            call()
            call()
        """,
        *options,
        driver=driver,
    )
    assert trace.rows("SELECT api, result, name, routine FROM errors ORDER BY time_ns") == [
        ("cuLaunchKernel", 701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", 0),
        ("cuMemAlloc_v2", 2, "CUDA_ERROR_OUT_OF_MEMORY", 0),
        ("cuFuncSetAttribute", 400, "CUDA_ERROR_INVALID_HANDLE", 0),
        ("cuCtxGetCurrent", 201, "CUDA_ERROR_INVALID_CONTEXT", 1),
        ("cuStreamQuery", 700, "CUDA_ERROR_ILLEGAL_ADDRESS", 0),
        ("cuCtxSynchronize", 4242, None, 0),
    ]
    assert trace.rows("SELECT kernel, result FROM launches") == [("k", 701), ("k", 0)]
    errors, routine = trace.stderr.split("Routine errors")
    assert "CUDA_ERROR_OUT_OF_MEMORY (2): not enough free memory" in errors
    assert "cuCtxGetCurrent" in routine


@each_shape
@each_mode
def test_calls_after_shutdown_return(driver, options):
    trace = record("cu.standin_shut_down(); launch(1, 3); cu.Init(0)", *options, driver=driver)
    assert trace.rows("SELECT result, count(end_ns) FROM calls GROUP BY 1") == [(4, 4)]


@pytest.mark.guest
def test_callbacks_can_enter_the_driver_again():
    trace = record("""
        f = function("inner")
        def nest(depth):
            launch(f)
            if depth:
                cu.LaunchHostFunc(0, callback, depth - 1)
        callback = ctypes.CFUNCTYPE(None, ctypes.c_uint64)(nest)
        cu.LaunchHostFunc(0, callback, 6)
        cu.CtxSynchronize()
    """)
    counts = trace.counts("api", "calls")
    assert (counts["cuLaunchHostFunc"], counts["cuLaunchKernel"]) == (7, 7)
    assert trace.counts("result", "calls").keys() == {0}
    assert trace.value("SELECT end_ns > start_ns FROM calls WHERE api = 'cuCtxSynchronize'")


LONG_SYNC = """
    cu.standin_set_work({}, 0, 0)
    launch(1)
    {}
    cu.CtxSynchronize()
    pause()
"""


def is_asleep(pid):
    with open(f"/proc/{pid}/syscall") as file:
        return file.read().startswith("230 ")


def test_attach_in_the_middle_of_a_call():
    target = Target(LONG_SYNC.format(3 * 10**9, "say('syncing')"))
    wait_until(lambda: is_asleep(target.pid))
    recorder = Recorder("-p", target.pid)
    target.read()
    rows = recorder.stop().rows("SELECT api, start_ns, end_ns > 0, result FROM calls")
    assert rows == [("cuCtxSynchronize", None, 1, 0)]


@pytest.mark.guest
@pytest.mark.parametrize("dies", [False, True])
def test_a_call_that_never_ends_is_recorded(dies):
    target = Target(LONG_SYNC.format(10**12, "pause()"))
    recorder = Recorder("-p", target.pid)
    target.tell()
    wait_until(lambda: is_asleep(target.pid))
    if dies:
        target.process.kill()
    trace = recorder.wait() if dies else recorder.stop()
    rows = trace.rows("SELECT api, start_ns > 0, end_ns, result FROM calls")
    assert rows == [("cuCtxSynchronize", 1, None, None)]
    assert trace.rows("SELECT exit_code, signal FROM processes") == [
        (137, 9) if dies else (None,) * 2
    ]


@each_mode
def test_recorded_plus_lost_equals_made(options):
    target = launcher()
    recorder = Recorder("-p", target.pid, *options)
    recorder.signal(signal.SIGSTOP)
    target.ask("launch 2 250000")
    children = target.ask("churn 3 1000").split()
    recorder.signal(signal.SIGCONT)
    target.ask("launch 2 1000")
    trace = recorder.stop()
    assert trace.lost() > 0
    assert trace.value("SELECT count(*) FROM calls") + trace.lost() == 505000
    assert set(map(int, children)) < set(trace.column("SELECT pid FROM processes"))
    assert f"{int(trace.lost()):,} lost" in trace.stderr


def test_two_thousand_threads():
    target = launcher()
    recorder = Recorder("-p", target.pid)
    target.ask("idle 2000")
    assert recorder.stop().rows("SELECT count(*), count(DISTINCT tid) FROM launches") == [
        (2000,) * 2
    ]


def test_the_sqlite_shell_reads_every_public_view():
    views = {
        "processes": "pid ppid ns_pid name cmdline container job rank execed start_ns end_ns exit_code",
        "calls": "id start_ns end_ns pid tid api result stream bytes stack_id",
        "launches": "call_id start_ns end_ns pid tid api result kernel demangled name_source grid_x"
        " grid_y grid_z block_x block_y block_z shared_bytes stream device captured stack_id",
        "gpu_work": "call_id start_ns end_ns pid device stream kind name bytes",
        "thread_states": "start_ns end_ns pid tid state reason waker_tid stack_id",
        "samples": "time_ns pid tid stack_id",
        "frames": "stack_id depth function module file line",
        "ranges": "start_ns end_ns pid tid kind name bytes",
        "diagnostics": "severity code pid count start_ns end_ns message",
        "meta": "key value",
    }
    trace = record("launch(function('k'))")
    for view, columns in views.items():
        found = trace.column(f"SELECT name FROM pragma_table_info('{view}')")
        assert found[: len(columns.split())] == columns.split()
    for view in trace.column("SELECT name FROM sqlite_schema WHERE type = 'view'"):
        subprocess.run(["sqlite3", trace.path, f"SELECT * FROM {view}"], check=True)
    meta = dict(trace.rows("SELECT key, value FROM meta"))
    assert (meta["complete"], meta["format_version"]) == (1, 1)
    assert abs(meta["start_wall_ns"] / 1e9 - trace.path.stat().st_mtime) < 60
