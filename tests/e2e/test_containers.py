"""Targets, and gpbpf itself, in namespaces, on overlays and with few rights."""

import shutil

import pytest
from harness import (
    FIXTURES,
    GPBPF,
    PROVABLE_STANDINS,
    Recorder,
    Target,
    environment,
    gpbpf,
    launcher,
    python,
    wait_until,
)
from live import Server
from strangers import ENOUGH, NOBODY, as_user, container, layer

JOB = "k = function('_Z4stepv'); {}; pause(); launch(k, 5); join(fork(lambda: (cu.Init(0), time.sleep(0.1), launch(k, 2)))); pause()"


@pytest.mark.guest
@pytest.mark.parametrize("before", ["0", "os.unlink('/mnt/driver/libcuda.so.1')"])
def test_a_driver_that_exists_only_in_the_container_or_no_longer(before):
    target = container(JOB.format(before), layer())
    recorder = Recorder("-p", target.inner_pid)
    target.ask()
    trace = recorder.stop()
    assert trace.rows(
        "SELECT ns_pid = 1, count(*) FROM launches JOIN processes USING (pid) GROUP BY pid"
    ) == [(1, 5), (0, 2)]
    assert trace.rows("SELECT DISTINCT kernel FROM launches WHERE pid = ?", target.inner_pid) == [
        ("_Z4stepv",)
    ]
    assert trace.rows("SELECT 1 FROM frames WHERE function = 'cuLaunchKernel'")
    assert not trace.warnings()


def test_a_container_that_starts_later_is_covered_from_its_first_call():
    lower = layer()
    code = "cu.Init(0); launch(function('k'), 3); pause()"
    recorder, server = Recorder("-a"), Server(driver=None)
    target = container(code.replace("cu.Init(0)", "cu.Init(0); time.sleep(0.3)"), lower)
    assert server.scrape()("calls_total", pid=target.inner_pid, kind="launch") == 3
    assert recorder.stop().counts("pid") == {target.inner_pid: 3}


@pytest.mark.guest
def test_containers_that_share_a_layer_and_one_with_another_driver_count_once():
    shared = layer()
    targets = [
        container(JOB.format(0), each) for each in (shared, shared, layer(PROVABLE_STANDINS[1]))
    ]
    recorder, server = Recorder("-a"), Server("--budget", "100%", driver=None)
    for target in targets:
        target.ask()
    counts = recorder.stop().counts("pid")
    metrics = server.scrape()
    assert [counts[target.inner_pid] for target in targets] == [5, 5, 5]
    assert sum(counts.values()) == metrics("node_calls_total", kind="launch") == 21


def test_a_container_that_shares_the_layer_but_is_not_selected_is_left_out():
    shared = layer()
    chosen, other = (container(JOB.format(0), shared) for _ in range(2))
    recorder = Recorder("-p", chosen.pid)
    other.ask()
    chosen.ask()
    trace = recorder.stop()
    assert sum(trace.counts("pid").values()) == 7
    assert trace.rows("SELECT 1 FROM diagnostics WHERE code = 'narrowed'")


@pytest.mark.guest
def test_gpbpf_inside_a_container_sees_its_own_pids_and_spares_the_host():
    outside = launcher()
    inside = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    job = python("launch(function('k'), 3); pause(os.getpid())")
    recorder = Recorder("--", *job, prefix=inside, env=environment())
    pid = int(recorder.read())
    wait_until(lambda: outside.ask("pace 1000 20").split()[2] == "0")
    recorder.tell()
    assert recorder.wait().counts("pid") == {pid: 3}
    assert pid < 20
    assert "no process" in gpbpf("record", "-p", 4000, prefix=inside, status=2).stderr
    assert "--pid=host" in gpbpf("status", prefix=inside).stdout


@pytest.mark.guest
@pytest.mark.parametrize("way", ["links", "tracefs"])
def test_a_target_that_may_only_read_and_write(way):
    target = Target([FIXTURES / "lives", "seccomp"])
    recorder = Recorder("-p", target.pid, env=environment(None, GPBPF_ATTACH=way))
    assert target.ask() == "alive"
    assert recorder.stop().counts("result") == {0: 99, 719: 1}
    assert target.finish() == 0


def record_without_root(target, capabilities, folder):
    return Recorder(
        "-p",
        target.pid,
        prefix=as_user(NOBODY, capabilities),
        program=shutil.copy(GPBPF, folder),
        folder=folder,
    )


@pytest.mark.usefixtures("needs_multi_links")
def test_capabilities_and_no_root(public_folder):
    target = Target(JOB.format(0))
    recorder = record_without_root(target, ENOUGH, public_folder)
    target.ask()
    trace = recorder.stop()
    assert trace.path.stat().st_uid == NOBODY
    assert trace.rows("SELECT kernel, count(*) FROM launches WHERE pid = ?", target.pid) == [
        ("_Z4stepv", 5)
    ]
    assert trace.rows("SELECT 1 FROM frames WHERE kind = 'python'")
    assert not trace.warnings()


@pytest.mark.usefixtures("needs_multi_links")
@pytest.mark.parametrize("missing", ENOUGH[2:])
def test_a_missing_capability_is_named(missing, public_folder):
    target = Target(JOB.format(0))
    recorder = record_without_root(target, set(ENOUGH) - {missing}, public_folder)
    target.ask()
    (message,) = recorder.stop().column(
        "SELECT message FROM diagnostics WHERE code = 'few_privileges'"
    )
    assert [name for name in ENOUGH if name in message] == [missing]
