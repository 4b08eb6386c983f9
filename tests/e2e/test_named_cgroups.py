"""--container, --pod and --job, on cgroups that are named as their runtimes name them."""

import os
import uuid
from pathlib import Path

import pytest
from harness import Recorder, gpbpf, launcher

ID, OTHER = "c0ffee" + os.urandom(29).hex(), "c0ffee" + os.urandom(29).hex()
UID = str(uuid.uuid4())
JOB = str(10**9 + int.from_bytes(os.urandom(3), "big"))
SLICE = f"kubepods-burstable-pod{UID.replace('-', '_')}.slice"
WITH_POD_LOGS = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    f'mount -t tmpfs none /var/log; mkdir -p /var/log/pods/ml_train-0_{UID}; exec "$@"',
    "sh",
]


@pytest.fixture
def make(cgroup):
    top, made = cgroup("pids", {}, {}).parent, []

    def below(path):
        for depth in range(len(Path(path).parts)):
            made.append(top.joinpath(*Path(path).parts[: depth + 1]))
            made[-1].mkdir()
        return made[-1]

    yield below
    for folder in reversed(made):
        folder.rmdir()


@pytest.mark.parametrize(
    ("option", "name", "path", "decoy"),
    [
        ("--container", ID[:12], f"docker-{ID}.scope", f"docker-{OTHER}.scope"),
        (
            "--container",
            f" containerd://{ID.upper()}\n",
            f"docker/{ID}",
            f"libpod-conmon-{ID}.scope",
        ),
        ("--pod", UID, f"pod{UID}/{ID}", f"pod{uuid.uuid4()}"),
        ("--pod", "train-0", f"{SLICE}/cri-containerd-{ID}.scope", OTHER),
        ("--pod", "ml/train-0", SLICE, OTHER),
        ("--job", JOB, f"job_{JOB}/step_0", f"job_{JOB}1"),
    ],
    ids=["short ID", "as kubectl prints it", "UID", "name", "namespace", "Slurm"],
)
def test_a_name_selects_its_cgroup_alone(make, option, name, path, decoy):
    member, stranger = launcher(), launcher()
    try:
        (make(path) / "cgroup.procs").write_text(str(member.pid))
        (make(decoy) / "cgroup.procs").write_text(str(stranger.pid))
        recorder = Recorder(option, name, prefix=WITH_POD_LOGS)
        member.ask("launch 1 5"), stranger.ask("launch 1 7")
        assert recorder.stop().counts("pid") == {member.pid: 5}
    finally:
        member.finish(), stranger.finish()


@pytest.mark.parametrize(
    ("option", "name", "words"),
    [
        ("--container", "c0ffee", "more than one container"),
        ("--container", "", "no container"),
        ("--pod", "(", "no pod"),
        ("--job", ".*", "no Slurm job"),
    ],
)
def test_a_name_that_fits_none_or_several_is_refused(make, option, name, words):
    make(ID), make(OTHER), make(f"job_{JOB}")
    assert words in gpbpf("record", option, name, status=2).stderr
