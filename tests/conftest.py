import os
import tempfile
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


@pytest.fixture
def public_folder():
    """One that another user can reach and write in."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture(scope="session")
def has_multi_links():
    return b"bpf_uprobe_multi_link" in Path("/sys/kernel/btf/vmlinux").read_bytes()


@pytest.fixture
def needs_multi_links(has_multi_links):
    if not has_multi_links:
        pytest.skip("this kernel has no multi links")


def pytest_configure(config):
    for marker in (
        "timing: judges real time, and so gets three tries",
        "slow: takes long, and has nothing more to show under sanitizers",
        "guest: depends on the kernel, and so runs on each one in CI",
    ):
        config.addinivalue_line("markers", marker)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("timing"):
            item.add_marker(pytest.mark.flaky(reruns=2))
