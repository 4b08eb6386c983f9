"""What looks at every process on the machine, and so runs only in a guest."""

import subprocess
import time

from harness import Process, Recorder, Target, build, environment


def test_sample_all_takes_strangers_kernel_threads_and_exiting_tasks():
    program = build("stacks.c", "stacks", "-O2")
    target = Target("pause()")
    early = Target("def old(): spin(999)\nsay('ready'); old()")
    recorder = Recorder("-p", target.pid, "--sample-all", "--sample", "199")
    late = Process([program, "spin", 3, 999_000], environment())
    time.sleep(2)
    for _ in range(3):  # each has much to free as it exits
        subprocess.run(["dd", "if=/dev/zero", "of=/dev/null", "bs=500M", "count=1"], check=True)
    trace = recorder.stop()
    for stranger in (early, late):
        stranger.process.kill()

    def pids_in(function):
        return set(
            trace.column(
                "SELECT pid FROM samples JOIN frames USING (stack_id) WHERE function = ?", function
            )
        )

    assert pids_in("old") == {early.pid}
    assert pids_in("recurse") == {late.pid}
    assert pids_in("do_exit")
    assert not pids_in("do_idle")
    assert (
        trace.value("SELECT count(*) FROM samples WHERE pid <= 0 OR tid <= 0 OR name ISNULL") == 0
    )
    assert (
        trace.value(
            "SELECT count(*) FROM samples JOIN frames USING (stack_id) WHERE function = 'do_exit' AND stack_id IN (SELECT stack_id FROM frames WHERE kind = 'python')"
        )
        == 0
    )
    assert trace.column("SELECT pid FROM processes") == [target.pid]
