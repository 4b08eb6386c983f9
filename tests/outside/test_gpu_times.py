"""--gpu-times: records on a stand-in CUPTI built with NVIDIA's headers, failure on the real one."""

import shutil
import signal
import time
from pathlib import Path

import pytest
from harness import (
    FIXTURES,
    GPBPF,
    REAL_DRIVERS,
    STANDIN,
    Recorder,
    Target,
    attach,
    gpbpf,
    python,
    record,
)
from toolkit import TOOLKIT

LIBRARY = Path(GPBPF).with_name("libgpbpf-cupti.so")
CUPTI = FIXTURES / "cupti/libcupti.so.13"
WITH_CUPTI = f"{STANDIN}:{CUPTI.parent}"
START = """
    cu.Init(0); use_device(1); cu.standin_set_work(100_000, 0, 0)
    f, stream = function("_Z3addPf"), out(cu.StreamCreate, 0)
"""


def timed(steps, *options, driver=WITH_CUPTI, **variables):
    return record(START + steps, "--gpu-times", *options, driver=driver, **variables)


def message(trace, code):
    return trace.value("SELECT message FROM diagnostics WHERE code = ?", code)


@pytest.mark.parametrize("options", [(), ("--light",)], ids=["timed", "light"])
def test_each_kind_of_work_is_joined_to_its_call(options):
    trace = timed(
        """
    launch(f, stream=stream)
    cu.GraphLaunch(0x3000, stream)
    cu.MemcpyHtoDAsync_v2(0x1000, 0x2000, 4096, stream)
    cu.MemcpyAsync(0x1000, 0x2000, 77, stream)
    cu.MemsetD8_v2(0x1000, 0, 512)
    """,
        *options,
    )
    assert trace.rows(
        "SELECT api, w.kind, name, w.bytes, registers, shared_bytes FROM gpu_work w"
        " JOIN calls c ON id = call_id WHERE w.end_ns - w.start_ns = 100000 AND w.device = 1"
        " AND w.start_ns - c.start_ns BETWEEN 0 AND 1e9 AND w.stream IS c.stream ORDER BY id"
    ) == [
        ("cuLaunchKernel", "kernel", "_Z3addPf", None, 40, 1024),
        *[("cuGraphLaunch", "kernel", "node", None, 40, 1024)] * 3,
        ("cuMemcpyHtoDAsync_v2", "copy", "[CUDA memcpy Host-to-Device]", 4096, None, None),
        ("cuMemcpyAsync", "copy", "[CUDA memcpy Peer-to-Peer]", 77, None, None),
        ("cuMemsetD8_v2", "memset", "[CUDA memset]", 512, None, None),
    ]
    assert not trace.warnings()
    assert [(row["Name"], row["Instances"]) for row in trace.report("gpukernsum")] == [
        ("node", 3),
        ("add(float*)", 1),
    ]


@pytest.mark.parametrize("prefix", [[], ["unshare", "--pid", "--fork"]], ids=["plain", "namespace"])
def test_threads_and_long_names_are_kept_apart(prefix):
    code = """
        cu.Init(0)
        handles = [function(name * 16000) for name in "abcd"]
        threads = [threading.Thread(target=launch, args=(f, 3000)) for f in handles]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    trace = record(prefix + python(code), "--gpu-times", driver=WITH_CUPTI)
    assert trace.rows(
        "SELECT count(DISTINCT call_id), min(name = kernel) FROM gpu_work JOIN launches USING (call_id)"
    ) == [(12000, 1)]
    assert not trace.warnings()


def test_a_crash_loses_only_the_tail_and_that_is_counted():
    steps = "    launch(f, 10); time.sleep(0.02); cu.CtxSynchronize(); launch(f, 3); os.kill(os.getpid(), 9)"
    trace = timed(steps, status=137)
    assert trace.value("SELECT count(call_id) FROM gpu_work") == 10
    assert trace.value("SELECT count FROM diagnostics WHERE code = 'no_gpu_record'") == 3


def test_a_forked_child_neither_hangs_nor_repeats_records():
    trace = timed(
        """
    launch(f, 5)
    if not (child := os.fork()):
        time.sleep(0.15); launch(f); cu.CtxSynchronize()
        sys.exit()
    join(child)
    """
    )
    assert trace.value("SELECT count(*) FROM gpu_work") == 5


def test_what_a_filter_or_a_capture_leaves_out_has_no_gpu_row():
    trace = timed("    launch(f, 2); launch(function('other'), 3)", "--kernel", "add")
    assert trace.counts("name", "gpu_work") == {"_Z3addPf": 2}
    assert not trace.warnings()


def test_attached_it_is_idle_before_and_lets_go_after():
    target = Target(
        START
        + """
    measuring = ctypes.CDLL("libcupti.so.13").standin_cupti_is_measuring
    for _ in range(6):
        launch(f, 7); time.sleep(0.02); cu.CtxSynchronize()
        pause(measuring(), len(os.listdir("/proc/self/task")))
    """,
        WITH_CUPTI,
        CUDA_INJECTION64_PATH=LIBRARY,
    )
    assert target.greeting == "0 1"
    recorder = Recorder("-p", target.pid)
    assert target.ask() == "0 1"
    recorder.stop()
    for ending in (signal.SIGINT, signal.SIGKILL):
        recorder = Recorder("-p", target.pid, "--gpu-times")
        assert target.ask() == "1 1"
        if ending == signal.SIGINT:
            assert recorder.stop().value("SELECT count(call_id) FROM gpu_work") == 7
        else:
            recorder.signal(ending)
            recorder.wait(-ending)
            time.sleep(0.5)
        assert target.ask() == "0 1"


def test_any_other_job_is_told_what_to_do():
    target = Target("pause()")
    said = gpbpf("record", "-p", target.pid, "--gpu-times", status=1).stderr
    assert f"CUDA_INJECTION64_PATH={LIBRARY}" in said
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("how", "words"), [("taken", "another profiler"), ("fails", "CUPTI_ERROR_OF_THE_STANDIN")]
)
def test_a_failure_is_a_diagnostic(how, words):
    trace = timed("    launch(f, 2)", STANDIN_CUPTI=how)
    assert words in message(trace, "gpu_times_failed")
    assert trace.value("SELECT count FROM diagnostics WHERE code = 'no_gpu_record'") == 2


def test_a_failure_from_before_the_attach_is_told_too():
    variables = {"STANDIN_CUPTI": "taken", "CUDA_INJECTION64_PATH": LIBRARY}
    trace = attach(START + "    pause(); launch(f)", "--gpu-times", driver=WITH_CUPTI, **variables)
    assert "another profiler" in message(trace, "gpu_times_failed")


def test_dropped_records_are_counted():
    trace = timed("    launch(f)", STANDIN_CUPTI="drops")
    assert trace.value("SELECT count FROM diagnostics WHERE code = 'gpu_records_dropped'") == 5


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cuda_cupti/lib"),
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cu13/lib"),
        ("CONDA_PREFIX", "lib"),
    ],
)
def test_the_jobs_own_cupti_comes_first(variable, folder):
    place = Path("my [env]", folder).resolve()
    place.mkdir(parents=True)
    shutil.copy(CUPTI, place)
    steps = "    launch(f); say(open('/proc/self/maps').read())"
    trace = timed(
        steps, driver=f"{STANDIN}:{TOOLKIT}/lib", **{variable: Path("my [env]").resolve()}
    )
    assert f"{place}/libcupti" in trace.stdout
    assert trace.value("SELECT count(*) FROM gpu_work") == 1


def test_a_missing_cupti_is_a_diagnostic():
    # The machine may have a toolkit.
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /usr/local; exec "$@"', "sh"]
    trace = record(hidden + python("cu.Init(0)"), "--gpu-times", CUDA_HOME="/none")
    assert "no libcupti was found" in message(trace, "gpu_times_failed")


@pytest.mark.parametrize("version", REAL_DRIVERS)
def test_the_real_driver_loads_it_and_the_real_cupti_fails_harmlessly(version):
    code = "say(cu.Init(0), 'cu13/lib/libcupti' in open('/proc/self/maps').read())"
    folders = f"{REAL_DRIVERS[version]}:{TOOLKIT}/lib"
    trace = record(code, "--gpu-times", driver=folders, CUDA_VISIBLE_DEVICES="")
    assert trace.stdout == "100 True\n"
    assert "CUPTI failed with CUPTI_ERROR" in message(trace, "gpu_times_failed")
