"""Runs in an emulated arm64 machine, which has no pytest."""

import platform

import scenarios
from harness import FIXTURES, STANDIN, Target, record
from live import top_once

assert platform.machine() == "aarch64"

print("arguments", flush=True)
assert not scenarios.check_launch_arguments(STANDIN, 0).warnings()

for driver, options in ((STANDIN, ["--light"]), (FIXTURES / "GUARD_ON_ZERO", [])):
    print("results, guards, stacks and waits in", driver.name, flush=True)
    trace = record(
        """
        def step(k): launch(k, 3); cu.standin_fail_next(719); launch(k)
        cu.Init(0); time.sleep(1); step(function('_Z4stepv'))
        cu.standin_fail_next(1); cu.FuncSetAttribute(0)
        cu.standin_set_work(10**10, 0, 0); cu.Launch(0); assert cu.StreamQuery(0) in (0, 600)
        cu.MemcpyBatchAsync_v2(0, 0, pack('QQ', 3, 4), 2, 0, 0, 0, 9)
        assert '[uprobes]' not in open('/proc/self/maps').read()
        cu.standin_shut_down(); cu.CtxSynchronize()
        """,
        *options,
        driver=driver,
    )
    assert not trace.warnings() - {"lost_stacks"}, trace.stderr
    assert trace.counts("kernel")["_Z4stepv"] == 4
    assert trace.rows("SELECT api, result FROM errors") == [
        ("cuLaunchKernel", 719),
        ("cuFuncSetAttribute", 1),
        ("cuCtxSynchronize", 4),
    ]
    assert trace.rows("SELECT bytes, stream FROM copies") == [(7, 9)]
    stack = trace.stack(trace.value("SELECT stack_id FROM errors WHERE result = 719"))
    assert stack[0] == "cuLaunchKernel" and {"step", "<module>", "_start"} <= set(stack), stack
    assert trace.rows("SELECT 1 FROM thread_states WHERE reason = 'nanosleep'")

print("totals", flush=True)
target = Target("k = function('_Z4stepv'); say('ready')\nwhile True: launch(k); time.sleep(0.05)")
(process,) = top_once("--budget", "50%", "-i", "2s")["processes"]
assert [kernel["name"] for kernel in process["kernels"]] == ["_Z4stepv"], process
