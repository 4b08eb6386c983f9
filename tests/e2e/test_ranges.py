"""NVTX through symbols, and --probe."""

import shutil
import subprocess
from pathlib import Path

import pytest
import scenarios
from harness import Recorder, Target, attach, build, gpbpf, record

LOAD = "\n    lib = ctypes.CDLL('./libfunctions.so')\n"


@pytest.fixture
def library():
    return build("functions.c", "libfunctions.so", "-O2", "-shared", "-fPIC")


def ranges(trace):
    return trace.rows("SELECT name, style, end_ns NOT NULL FROM ranges ORDER BY start_ns")


def test_nvtx_ranges_nest_in_each_thread_and_child(library):
    trace = attach(
        LOAD
        + """
    def work(name):
        lib.nvtxRangePushA(name); time.sleep(0.02); lib.nvtxRangePop()
    lib.nvtxRangePushA(b"before the attach")
    pause()
    lib.nvtxRangePushA(b"step")
    in_thread(lambda: work(b"thread")); join(fork(lambda: work(b"child")))
    lib.nvtxMarkA(b"\\xff\\x1b mark")
    lib.nvtxRangePop(); lib.nvtxRangePop()
    lib.nvtxRangePushA(b"open")
    pause()
    """
    )
    assert ranges(trace) == [
        ("step", "PushPop", 1),
        ("thread", "PushPop", 1),
        ("child", "PushPop", 1),
        ("\ufffd\x1b mark", "Mark", 1),
        ("open", "PushPop", 0),
    ]
    assert trace.value("SELECT end_ns - start_ns FROM ranges WHERE name = 'step'") > 4e7
    assert trace.value("SELECT count(*) FROM calls") == 0


def test_an_end_that_could_be_of_several_ranges_is_of_none(library):
    trace = attach(
        LOAD
        + """
    pause()
    for names in ([b"a"], [b"b", b"c"], [b"d"]):
        [lib.nvtxRangeEnd(0) for _ in [lib.nvtxRangeStartA(name) for name in names]]
    """
    )
    assert [(name, ended) for name, _, ended in ranges(trace)] == [
        ("a", 1),
        ("b", 0),
        ("c", 0),
        ("d", 1),
    ]


def test_nvtx_steps_no_instruction(library):
    target = Target(LOAD + "    while True: lib.nvtxMarkA(b'm'); lib.nvtxMarkW(0); pause()")
    before = scenarios.footprint(target.pid)
    recorder = Recorder("-p", target.pid)
    target.ask()
    assert scenarios.footprint(target.pid) == before
    trace = recorder.stop()
    assert ranges(trace) == [("m", "Mark", 1)]
    assert "unprobed_functions" in trace.warnings()


def test_a_library_that_comes_late_says_so_and_t_leaves_it_out(library):
    code = LOAD + "    time.sleep(0.3); lib.nvtxMarkA(b'm')"
    trace = record(code)
    assert ranges(trace) == [("m", "Mark", 1)]
    assert trace.value("SELECT count(*) FROM diagnostics WHERE code = 'late_probes'") == 1
    assert ranges(record(code, "-t", "cuda,sched")) == []


def durations(trace, name):
    return trace.column(
        "SELECT end_ns - start_ns FROM ranges WHERE kind = 'probe' AND name = ? ORDER BY start_ns",
        name,
    )


def test_probe_times_a_function_in_every_child(library):
    trace = record(
        LOAD + "    lib.returns(30000); join(fork(lambda: lib.returns(60000)))",
        "--probe",
        "./libfunctions.so:returns",
    )
    assert durations(trace, "returns") == pytest.approx([3e7, 6e7], rel=0.25)
    assert trace.counts("result", "ranges") == {7: 2}


def test_probe_times_a_function_that_leaves_by_a_jump(library):
    trace = record(
        LOAD + "    for _ in range(10): lib.jumps(20000); time.sleep(0.02)",
        "--probe",
        f"{library}:jumps",
    )
    found = durations(trace, "jumps")
    assert len(found) == 10
    assert found[4:] == pytest.approx([2e7] * 6, rel=0.4)


def test_probe_finds_a_real_library_by_name_and_spares_its_other_users():
    listing = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    shutil.copy(
        next(
            line.split()[-1] for line in listing.splitlines() if "libz.so.1 (libc6,x86-64" in line
        ),
        "libz.so.1",
    )
    code = "import zlib\nwhile True: zlib.compress(os.urandom(MIB)); pause()"
    target, neighbour = (Target(code, Path.cwd()) for _ in range(2))
    recorder = Recorder("-p", target.pid, "--probe", "libz:deflateEnd")
    for process in (target, neighbour, target):
        process.ask()
    assert "[uprobes]" not in Path(f"/proc/{neighbour.pid}/maps").read_text()
    trace = recorder.stop()
    assert (
        trace.rows("SELECT pid, result FROM ranges WHERE end_ns > start_ns")
        == [(target.pid, 0)] * 2
    )


def test_a_probe_whose_library_never_comes_is_a_warning():
    assert "probe_not_found" in record(["true"], "--probe", "libnowhere.so:f").warnings()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--probe ./libfunctions.so:missing", "has no function missing"),
        ("--probe ./absent.so:f", "cannot read"),
        ("--probe glXSwapBuffers", "a library and a function"),
        ("-t cuda,cublas", "choose from cuda, sched"),
        ("--sample fast", "a rate from 1"),
        ("--sample 99999", "a rate from 1"),
        ("-t sched --gpu-times", "needs cuda"),
    ],
)
def test_bad_options_get_one_line(library, options, words):
    result = gpbpf("record", *options.split(), "--", "touch", "ran", status=None)
    assert result.returncode
    assert words in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert list(Path().iterdir()) == [Path(library.name)]
