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
