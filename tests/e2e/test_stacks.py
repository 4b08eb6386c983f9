"""Native and Python stacks, on calls and in samples."""

import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import python_stacks
from harness import ROOT, Recorder, Target, build, record

SOURCE = ROOT / "tests/programs/stacks.c"
NO_FRAME_POINTERS = ("-O2", "-fomit-frame-pointer")


def program(*options, name="stacks", compiler="cc"):
    return build("stacks.c", name, *NO_FRAME_POINTERS, *options, compiler=compiler)


def line_of(mark):
    (line,) = [n for n, text in enumerate(SOURCE.read_text().splitlines(), 1) if mark in text]
    return line


def stack_of_launch(*command, columns="function"):
    trace = record(list(command))
    return trace.stack(trace.value("SELECT stack_id FROM launches"), columns)


def check_lines(frames):
    assert frames[1:3] == [
        ("inlined", str(SOURCE), line_of("line of the launch")),
        ("innermost", str(SOURCE), line_of("line of the inlined call")),
    ]


@pytest.mark.parametrize("options", [(), ("-no-pie",), ("-gdwarf-4",), ("-gz",)], ids=str)
@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_lines_and_inlined_frames_of_a_process_that_exits_at_once(compiler, options):
    frames = stack_of_launch(
        program("-g", *options, compiler=compiler), columns="function, file, line"
    )
    check_lines(frames)
    names = [frame[0] for frame in frames]
    assert names[:5] + names[-1:] == [
        "cuLaunchKernel",
        "inlined",
        "innermost",
        "recurse",
        "main",
        "_start",
    ]


def test_a_stripped_program_unwinds_and_has_no_names():
    binary = program("-s")
    frames = stack_of_launch(binary, "deep", 5, columns="function, module")
    assert frames[1:8] == [(None, str(binary))] * 7
    assert frames[-2:] == [("__libc_start_main", frames[-2][1]), (None, str(binary))]


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("is_stale", [False, True])
def test_a_separate_debug_file_is_used_if_it_matches(build_id, is_stale):
    options = ("-g", f"-Wl,--build-id={build_id}")
    binary = program(*options)
    subprocess.run(["objcopy", "--only-keep-debug", binary, "stacks.debug"], check=True)
    subprocess.run(
        ["objcopy", "--strip-all", "--add-gnu-debuglink=stacks.debug", binary], check=True
    )
    if is_stale:
        program(*options, "-O0", name="stacks.debug")
    frames = stack_of_launch(binary, columns="function, file, line")
    if is_stale:
        assert frames[1] == (None, None, None)
    else:
        check_lines(frames)


def test_a_library_that_is_opened_and_closed_again():
    library = program("-shared", "-fPIC", name="libplugin.so")
    frames = stack_of_launch(program(), "library", library, columns="function, module")
    assert frames[1:4] == [("innermost", str(library)), *[("recurse", str(library))] * 2]
    assert frames[4][0] == "main"


@pytest.mark.parametrize(
    ("way", "through"),
    [("signal", ["on_signal", "raise", "main", "_start"]), ("thread", ["in_thread"])],
)
def test_signal_handlers_and_threads_unwind_whole(way, through):
    frames = stack_of_launch(program(), way)
    assert [name for name in frames if name in through] == through
    assert "[cut off]" not in frames


def test_two_hundred_frames():
    assert Counter(stack_of_launch(program(), "deep", 200))["recurse"] == 200


@pytest.mark.parametrize("way", ["huge", "generated"])
def test_a_stack_that_is_cut_off_is_marked(way):
    frames = stack_of_launch(program(), way)
    assert (frames[1], frames[-1]) == ("innermost", "[cut off]")
    assert "main" not in frames


@pytest.mark.parametrize(("options", "hertz"), [((), 99), (("--sample", "500Hz"), 500)])
def test_samples_come_at_their_rate_with_whole_stacks(options, hertz):
    neighbour = Target("say('ready'); spin(9)")
    trace = record([program(), "spin", 20, 1000], *options)
    stacks = [trace.stack(stack) for stack in trace.column("SELECT stack_id FROM samples")]
    assert len(stacks) == pytest.approx(hertz, rel=0.2)
    assert sum(
        stack.count("recurse") == 20 and stack[-1] == "_start" for stack in stacks
    ) > 0.95 * len(stacks)
    assert neighbour.pid not in trace.counts("pid", "samples")


def test_a_sample_in_the_kernel_has_both_sides():
    trace = record("def draws():\n for _ in range(300): os.urandom(MIB)\ndraws()")
    frames = trace.stack(
        trace.column("SELECT stack_id FROM samples GROUP BY 1 ORDER BY count(*) DESC")[0],
        "function, kind",
    )
    kinds = [kind for _, kind in frames]
    assert any("sys_getrandom" in name for name, kind in frames if kind == "kernel")
    assert kinds.index("kernel") < kinds.index("native") < frames.index(("draws", "python"))


def test_python_frames_agree_with_the_traceback():
    python_stacks.check_against_traceback(sys.executable)


def test_every_python_that_is_executed_has_its_frames():
    trace = record("""
        import subprocess
        for _ in range(30):
            subprocess.run([sys.executable, "-S", "-c", "from workload import *; time.sleep(0.02); launch(1)"])
    """)
    stacks = trace.column("SELECT stack_id FROM launches")
    assert ["launch" in trace.stack(stack) for stack in stacks] == [True] * 30


def test_garbage_collection_is_marked():
    trace = record("""
        import gc
        heap = [[] for _ in range(500_000)]
        def collects(): [gc.collect() for _ in range(20)]
        def computes(): spin(0.3)
        collects(); computes()
    """)
    stacks = [trace.stack(stack) for stack in trace.column("SELECT stack_id FROM samples")]
    marked = Counter(
        (name, "[garbage collection]" in s)
        for s in stacks
        for name in ("collects", "computes")
        if name in s
    )
    assert marked["collects", True] > 5 * marked["collects", False]
    assert marked["computes", True] == 0 < marked["computes", False]


@pytest.mark.parametrize("options", [(), ("--light",)], ids=["timed", "light"])
def test_which_calls_have_stacks(options):
    trace = record(
        """
        def flood(): launch(first, 100_000)
        def new_kernel(): launch(second)
        def fails(): cu.standin_fail_next(1); launch(first)
        def fails_untimed(): cu.standin_fail_next(1); cu.FuncSetAttribute(0)
        def allocates(): out(cu.MemAlloc_v2, 64)
        def syncs(): cu.standin_set_work(10**7, 0, 0); launch(first); cu.CtxSynchronize()
        first, second = function("first"), function("second")
        flood(); new_kernel(); fails(); fails_untimed(); allocates(); syncs()
        """,
        *options,
    )
    for caller, call in {
        "flood": "SELECT stack_id FROM launches ORDER BY call_id LIMIT 1",
        "new_kernel": "SELECT stack_id FROM launches WHERE kernel = 'second'",
        "fails": "SELECT stack_id FROM launches WHERE result",
        "fails_untimed": "SELECT stack_id FROM calls WHERE api = 'cuFuncSetAttribute'",
        "allocates": "SELECT stack_id FROM calls WHERE api = 'cuMemAlloc_v2'",
        "syncs": "SELECT stack_id FROM calls WHERE api = 'cuCtxSynchronize'",
    }.items():
        assert caller in trace.stack(trace.value(call))
    assert 10 < trace.value("SELECT count(stack_id) FROM launches") < 500


def test_the_sample_of_launches_is_fair_and_true():
    trace = record("""
        f = function("k")
        def after_a_pause(): launch(f, stream=0x100)
        def in_a_burst(): launch(f, 9, stream=0x200)
        for _ in range(1500):
            time.sleep(0.002); after_a_pause(); in_a_burst()
    """)
    sampled = trace.rows("SELECT stream, stack_id FROM launches WHERE stack_id")
    assert all(
        ("in_a_burst" if stream == 0x200 else "after_a_pause") in trace.stack(stack)
        for stream, stack in sampled
    )
    assert len(sampled) > 40
    assert sum(stream == 0x100 for stream, _ in sampled) < 0.35 * len(sampled)


def test_a_flood_of_errors_is_held_to_the_limit():
    trace = record("cu.standin_shut_down(); launch(1, 50_000)")
    assert 500 <= trace.value("SELECT count(stack_id) FROM launches") < 1000
    assert not trace.warnings()


def test_no_stack_memory_reaches_the_trace():
    secret = os.urandom(16).hex()
    Path("secret").write_text(secret * 40)
    target = Target(
        """
        libc = ctypes.CDLL(None)
        pause()
        @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_int)
        def on_error(path, code):  # glob has the path on its stack
            launch(1); time.sleep(0.1); spin(0.1)
            return 1
        libc.glob(b"/" + open("secret", "rb").read() + b"/*", 0, on_error, (ctypes.c_char * 256)())
        pause()
    """,
        SECRET=secret,
    )
    recorder = Recorder("-p", target.pid)
    target.ask()
    trace = recorder.stop()
    assert "on_error" in trace.stack(trace.value("SELECT stack_id FROM launches"))
    assert secret.encode() not in trace.path.read_bytes()
