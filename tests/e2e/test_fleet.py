"""The unit, the DaemonSet and the Slurm hook of packaging/fleet."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import yaml
from harness import GPBPF, ROOT, Process, Target, Trace, environment, wait_until
from strangers import ENOUGH, NOBODY, as_user

FLEET = ROOT / "packaging/fleet"
UNIT = (FLEET / "gpbpf-serve.service").read_text()
CAPABILITIES = re.search(r"^AmbientCapabilities=(.*)", UNIT, re.M)[1].split()


def test_the_unit_and_the_daemonset_ask_for_the_same():
    pod = yaml.safe_load((FLEET / "daemonset.yaml").read_text())["spec"]["template"]["spec"]
    added = pod["containers"][0]["securityContext"]["capabilities"]["add"]
    assert ["CAP_" + name for name in added] == CAPABILITIES == ENOUGH
    assert f"CapabilityBoundingSet={' '.join(CAPABILITIES)}\n" in UNIT
    assert pod["hostPID"]


@pytest.mark.usefixtures("needs_multi_links")
@pytest.mark.parametrize("missing", [None, *CAPABILITIES])
def test_the_units_capabilities_are_enough_and_each_is_needed(missing, public_folder):
    target = Target("k = function('_Z4stepv'); pause(); launch(k, 5); pause()", SLURM_JOB_ID=8)
    command = [
        *as_user(NOBODY, set(CAPABILITIES) - {missing}),
        shutil.copy(GPBPF, public_folder),
        "top",
        "-f",
        "json",
        "-i",
        "200ms",
    ]
    top = Process(command, environment(None), subprocess.PIPE)
    seen = []
    if top.read():
        target.ask()
        processes = [json.loads(top.read())["processes"] for _ in range(2)][-1]
        seen = [
            (each["job"], kernel["name"], kernel["total"])
            for each in processes
            for kernel in each["kernels"]
        ]
    assert (seen == [("8", "_Z4stepv", 5)]) == (not missing)
    top.process.kill()
    assert not missing or missing in top.process.stderr.read().decode()


def test_the_slurm_hook_gives_a_user_the_trace_of_their_job(cgroup, public_folder):
    job = os.getpid() + 7_000_000
    folder = public_folder
    variables = environment(
        None,
        GPBPF=GPBPF,
        GPBPF_STATE=Path("state").resolve(),
        SLURM_JOB_ID=job,
        SLURM_JOB_COMMENT="gpbpf",
        SLURM_JOB_UID=NOBODY,
        SLURM_JOB_GID=NOBODY,
        SLURM_JOB_WORK_DIR=folder,
    )

    def run_hook(context, **changes):
        subprocess.run(
            [FLEET / "slurm-hook"],
            env={**variables, "SLURM_SCRIPT_CONTEXT": context, **changes},
            check=True,
        )

    run_hook("prolog_slurmd", SLURM_JOB_COMMENT="gpbpf; id")
    assert not Path("state").exists()
    run_hook("prolog_slurmd")
    time.sleep(0.3)
    group = cgroup("pids", {}, {}).parent / f"job_{job}"
    group.mkdir()
    other = Target("k = function('theirs'); pause(); launch(k, 3); pause()")
    own = Target(
        f"open('{group}/cgroup.procs', 'w').write('0'); k = function('mine'); pause(); launch(k, 4)"
    )
    wait_until(lambda: "recording" in Path(f"state/{job}.log").read_text())
    other.ask()
    own.finish()
    group.rmdir()
    run_hook("epilog_slurmd")
    (trace,) = folder.iterdir()
    assert (trace.name, trace.stat().st_uid) == (f"gpbpf-{job}-{socket.gethostname()}.db", NOBODY)
    assert Trace(trace).counts("pid") == {own.pid: 4}
    assert Trace(trace).value("SELECT value FROM meta WHERE key = 'complete'")
    assert not list(Path("state").iterdir())
