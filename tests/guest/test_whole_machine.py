"""What looks at every process on the machine, and so runs only in a guest."""

import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import GPBPF, Process, Recorder, Target, build, environment
from strangers import ENOUGH, NOBODY, as_user

pytestmark = pytest.mark.guest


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


@pytest.mark.parametrize("level", [-1, 2, 3, 4])
def test_capabilities_and_no_root_at_each_paranoid_level(level, public_folder, has_multi_links):
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    former = setting.read_text()
    if not has_multi_links and level != 3:
        pytest.skip("tracefs needs CAP_SYS_ADMIN, which is above every level")
    needed = ENOUGH if has_multi_links else [*ENOUGH, "CAP_SYS_ADMIN", "CAP_DAC_OVERRIDE"]
    target = Target("k = function('_Z1kv'); pause(); launch(k, 5); pause()")
    setting.write_text(str(level))
    try:
        program = shutil.copy(GPBPF, public_folder)
        recorder = Recorder(
            "-p", target.pid, prefix=as_user(NOBODY, needed), program=program, folder=public_folder
        )
        target.ask()
        trace = recorder.stop()
    finally:
        setting.write_text(former)
    assert trace.counts("pid") == {target.pid: 5}
    said = dict(
        trace.rows(
            "SELECT code, message FROM diagnostics WHERE code GLOB 'no_*' OR code GLOB 'few_*'"
        )
    )
    assert set(said) == (
        {"no_mmap_watch", "no_samples"} if level > 2 and has_multi_links else set()
    )
    assert all("CAP_SYS_ADMIN" in message for message in said.values())


def test_without_multi_links_the_missing_capability_is_named(public_folder):
    target = Target("cu.load(); pause()")
    command = [
        *as_user(NOBODY, ENOUGH),
        shutil.copy(GPBPF, public_folder),
        "record",
        "-p",
        str(target.pid),
    ]
    env = environment(None, GPBPF_ATTACH="tracefs")
    result = subprocess.run(
        command, cwd=public_folder, env=env, capture_output=True, text=True, check=False
    )
    assert result.returncode == 1 and "CAP_SYS_ADMIN" in result.stderr
