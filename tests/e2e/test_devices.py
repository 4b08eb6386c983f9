"""The device of each piece of work, the GPU's proven idleness, and NVML's counters."""

from pathlib import Path

import pytest
from harness import FIXTURES, Recorder, Target, attach, environment, record


def test_a_stream_keeps_its_device_and_each_thread_its_context():
    trace = record("""
        f = function("k")
        first = use_device(0)
        stream = out(cu.StreamCreate, 0)
        launch(f)
        use_device(1)
        launch(f)
        launch(f, stream=stream)
        in_thread(lambda: launch(f))
        cu.CtxPushCurrent_v2(first)
        launch(f)
        cu.CtxPopCurrent_v2(0)
        launch(f)
    """)
    assert trace.column("SELECT device FROM launches ORDER BY call_id") == [0, 1, 0, None, 0, 1]


def test_a_uuid_is_preferred():
    trace = record("cu.DeviceGetUuid_v2(bytes(16), 1); use_device(1); launch(1)")
    uuid = "GPU-a1a1a1a1-a1a1-a1a1-a1a1-a1a1a1a1a1a1"
    assert trace.rows("SELECT device, ordinal FROM launches") == [(uuid, 1)]


STREAMS = """
    use_device()
    f, event = function("k"), out(cu.EventCreate, 0)
    a, b, unblocking = out(cu.StreamCreate, 0), out(cu.StreamCreate, 0), out(cu.StreamCreate, 1)
    def on(stream):
        launch(f, stream=stream)
"""


@pytest.mark.parametrize(
    ("steps", "is_idle"),
    [
        ("on(a); cu.StreamSynchronize(a)", True),
        ("on(a); on(b); cu.StreamSynchronize(a)", False),
        ("on(a); on(b); cu.CtxSynchronize()", True),
        ("on(a); cu.standin_fail_next(700); cu.CtxSynchronize()", False),
        ("on(a); use_device(1); cu.CtxSynchronize()", False),
        ("on(a); cu.EventRecord(event, a); cu.EventSynchronize(event)", True),
        ("on(a); cu.EventRecord(event, a); on(a); cu.EventSynchronize(event)", False),
        (
            "on(a); cu.EventRecord(event, a); cu.StreamWaitEvent(b, event, 0); on(b); cu.StreamSynchronize(b)",
            True,
        ),
        (
            "cu.EventRecord(event, a); on(a); cu.StreamWaitEvent(b, event, 0); cu.StreamSynchronize(b)",
            False,
        ),
        ("on(a); on(0); cu.StreamSynchronize(1)", True),
        ("on(unblocking); on(0); cu.StreamSynchronize(0)", False),
        ("on(0); cu.StreamSynchronize_ptsz(0)", False),
        ("on(2); cu.StreamSynchronize_ptsz(0)", True),
        ("in_thread(lambda: on(2)); cu.StreamSynchronize(2)", False),
        ("on(0); cu.MemcpyDtoH_v2(0x10000, 0x20000, 4)", True),
        ("on(0); cu.MemcpyHtoD_v2(0x20000, 0x10000, 4)", False),
    ],
)
def test_the_gpu_is_idle_only_where_that_is_proved(steps, is_idle):
    trace = record(STREAMS + f"    {steps}; time.sleep(0.02); on(b)")
    (_, proof_end), (next_start, _) = trace.rows("SELECT start_ns, end_ns FROM calls ORDER BY id")[
        -2:
    ]
    expected = [(proof_end, next_start, 0)] if is_idle else []
    assert trace.rows("SELECT start_ns, end_ns, since_attach FROM gpu_idle") == expected


def test_waits_and_idleness_are_summed():
    trace = attach(
        STREAMS
        + """
    cu.standin_set_work(30_000_000, 0, 0)
    pause()
    for _ in range(3):
        on(a); cu.StreamSynchronize(a); time.sleep(0.02)
    on(a)
    """
    )
    (row,) = trace.report("gpu_waits")
    assert (row["Syncs"], row["Basis"]) == (3, "work since attach")
    assert row["Host Waited (ns)"] == trace.value(
        "SELECT sum(end_ns - start_ns) FROM calls WHERE kind = 'sync'"
    )
    assert row["GPU Idle At Least (ns)"] >= 60e6


@pytest.mark.parametrize(("gpus", "device"), [([1], "GPU-stand-in-1"), ([0, 1], None)])
def test_nvml_gives_counters_and_a_sole_device(gpus, device):
    target = Target(STREAMS + "    pause(); on(0); on(a); time.sleep(0.3); pause()")
    Path("users").write_text("".join(f"{gpu} {target.pid}\n" for gpu in gpus))
    env = environment(FIXTURES / "nvml", STANDIN_GPU_USERS="users", STANDIN_THROTTLE=4)
    recorder = Recorder("-p", target.pid, env=env)
    target.ask()
    trace = recorder.stop()
    assert trace.counts("device") == {device: 2}
    assert trace.rows(
        "SELECT DISTINCT device, utilization, memory_bytes, power_mw, sm_mhz, memory_mhz,"
        " throttle_reasons FROM gpu_counters"
    ) == [
        ("GPU-stand-in-0", 40, 10 << 30, 250000, 1000, 2000, 4),
        ("GPU-stand-in-1", 41, 10 << 30, None, 1000, 2000, 0),
    ]
    assert [row["Throttled (%)"] for row in trace.report("gpu_counters")] == [100, 0]
