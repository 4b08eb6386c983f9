"""What a pause leaves out is counted, and nothing after it is missing."""

import signal

from harness import Recorder, Target, record

STEPS = """
    pause()
    for step in range(1, 5):
        launch(function(f"step{step}"), step)
        if step > 1:
            launch(earlier)
        earlier = function(f"looked_up_in{step}")
        pause()
"""


def left_out(trace):
    return trace.column("SELECT count FROM diagnostics WHERE code = 'paused' ORDER BY start_ns")


def test_sigusr1_resumes_and_pauses():
    target = Target(STEPS)
    recorder = Recorder("-p", target.pid, "--paused")
    for word in ("resumed", "paused", "resumed"):
        target.ask()
        recorder.signal(signal.SIGUSR1)
        recorder.expect(f"gpbpf: {word}")
    target.ask()
    trace = recorder.stop()
    assert trace.counts("kernel") == {
        "step2": 2,
        "looked_up_in1": 1,
        "step4": 4,
        "looked_up_in3": 1,
    }
    assert left_out(trace) == [5, 8]
    assert "13 calls were left out" in trace.stderr


def test_delay_then_duration():
    target = Target(STEPS)
    recorder = Recorder("-p", target.pid, "--delay", "1s", "-d", "1s")
    target.ask()
    recorder.expect("gpbpf: resumed")
    target.ask()
    trace = recorder.wait()
    assert trace.counts("kernel") == {"step2": 2, "looked_up_in1": 1}
    assert left_out(trace) == [5]


def test_the_programs_profiler_calls_count_only_when_asked():
    code = """
        f = function("k")
        launch(f, 1); cu.ProfilerStart(); launch(f, 2); cu.ProfilerStop(); launch(f, 4)
    """
    trace = record(code, "--profiler-api")
    assert trace.counts("api", "calls") == {
        "cuProfilerStart": 1,
        "cuLaunchKernel": 2,
        "cuProfilerStop": 1,
    }
    assert left_out(trace) == [3, 4]
    assert record(code).counts("kernel") == {"k": 7}
