"""Runs things as other users, and in containers made of real namespaces."""

import shlex
import shutil
from pathlib import Path

from harness import STANDIN, Target, python

NOBODY = 65534
ENOUGH = [
    "CAP_BPF",
    "CAP_PERFMON",
    "CAP_SYS_PTRACE",
    "CAP_CHECKPOINT_RESTORE",
    "CAP_DAC_READ_SEARCH",
]


def as_user(uid, capabilities):
    """A prefix for a command."""
    names = ",".join(["-all", *("+" + name[4:].lower() for name in capabilities)])
    options = [f"--{kind}={names}" for kind in ("inh-caps", "ambient-caps", "bounding-set")]
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *options]


def layer(driver=STANDIN, name=None):
    """An image's layer that holds a driver."""
    folder = Path(name or f"layer{len(list(Path().glob('layer*')))}").resolve()
    shutil.copytree(driver, folder)
    return folder


def container(code, lower, setup=":"):
    """Has its own PIDs and mounts, and its driver on an overlay at /mnt/driver."""
    script = f"""
        set -e; mount -t tmpfs none /mnt; mkdir /mnt/upper /mnt/work /mnt/driver
        mount -t overlay -o lowerdir={lower},upperdir=/mnt/upper,workdir=/mnt/work none /mnt/driver
        {setup}; exec {shlex.join(python(code))}
    """
    unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    target = Target([*unshare, "sh", "-c", script], "/mnt/driver")
    target.inner_pid = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
    return target
