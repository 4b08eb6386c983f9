import os
from pathlib import Path

import pytest
from harness import Process


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("G_SLICE", "always-malloc")
    yield
    while Process.started:
        with Process.started.pop() as process:
            process.kill()


@pytest.fixture
def cgroup():
    """Makes a cgroup with limits, given for each version, and gives the file to join it by."""
    groups = []

    def make(controller, first_version, second_version):
        legacy = Path("/sys/fs/cgroup", controller)
        groups.append(
            (legacy if legacy.is_dir() else legacy.parent) / f"gpbpf-test-{os.urandom(4).hex()}"
        )
        groups[-1].mkdir()
        for name, value in (first_version if legacy.is_dir() else second_version).items():
            (groups[-1] / name).write_text(str(value))
        return groups[-1] / "cgroup.procs"

    yield make
    for group in groups:
        group.rmdir()
