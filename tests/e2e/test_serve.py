"""What `serve` counts, within its budget, and how it answers."""

import os
import socket
import time
import urllib.error
from pathlib import Path

import pytest
from harness import FIXTURES, PROVABLE_STANDINS, STANDIN, Target, gpbpf, launcher, wait_until
from live import DIRECT, Server

MIB = 1 << 20
WAYS = ["links", "tracefs"]
CALLS = """
    cu.Init(0); use_device(); a, b = function('_Z5firstPf'), kernel('second'); pause()
    launch(a, 30); launch(out(cu.KernelGetFunction, b), 20)
    cu.LaunchKernelEx(bytes(64), a, 0, 0); cu.GraphLaunch(1, 0)
    kept, freed = out(cu.MemAlloc_v2, 5 * MIB), out(cu.MemAllocAsync, MIB, 0)
    cu.MemFreeAsync(freed, 0); cu.MemFreeHost(out(cu.MemHostAlloc, MIB, 0))
    cu.MemcpyHtoDAsync_v2(kept, 1, 1000, 0); cu.MemcpyDtoH_v2(1, kept, 200)
    cu.Memcpy2D_v2(bytes(112) + pack('QQ', 6, 5)); cu.MemcpyBatchAsync_v2(0, 0, pack('QQ', 3, 4), 2, 0, 0, 0, 0)
    cu.standin_set_work(40 * 10**6, 0, 0); launch(a); cu.CtxSynchronize(); cu.standin_set_work(0, 0, 0)
    for call in (cu.FuncSetAttribute, cu.CtxSynchronize, cu.MemFree_v2): cu.standin_fail_next(719); call(kept)
    cu.standin_fail_next(1); cu.DeviceGetAttribute(0)
    pause()
"""


@pytest.mark.parametrize(
    ("driver", "way"), [*((each, "links") for each in PROVABLE_STANDINS), (STANDIN, "tracefs")]
)
def test_rare_calls_are_exact(driver, way):
    server = Server(driver=driver, GPBPF_ATTACH=way)
    target = Target(CALLS, driver)
    target.ask()
    metrics = server.scrape()

    def by(metric, label, **wanted):
        return {
            labels[label]: value
            for labels, value in metrics.select(metric, pid=target.pid, **wanted)
        }

    assert by("calls_total", "kind") == {
        "launch": 52,
        "graph_launch": 1,
        "copy": 4,
        "sync": 2,
        "memory": 4,
        "lookup": 3,
    }
    assert set(by("coverage_ratio", "kind").values()) == {1}
    assert set(by("calls_error_bound", "kind").values()) == {0}
    assert by("kernel_launches_total", "kernel") == {"first": 32, "second": 20}
    assert by("copied_bytes_total", "direction") == {
        "host_to_device": 1000,
        "device_to_host": 200,
        "device_to_device": 0,
        "unknown": 37,
    }
    assert by("allocated_bytes", "since") == {"start": 5 * MIB}
    assert by("errors_total", "api", code=719) == {
        "cuFuncSetAttribute": 1,
        "cuCtxSynchronize": 1,
        "cuMemFree": 1,
    }
    assert by("errors_total", "api", routine="true") == {"cuDeviceGetAttribute": 1}
    buckets = by("call_duration_seconds_bucket", "le", kind="sync")
    assert (buckets["0.03"], buckets["10"], buckets["+Inf"]) == (1, 2, 2)
    assert by("thread_seconds_total", "state")["gpu_wait"] >= 0.039
    assert server.stop() == ""


def pace(server, target, order):
    """Gives the estimate over the truth, the share of calls that trapped, and the last metrics."""
    before = server.scrape()("calls_total", pid=target.pid, kind="launch")
    made, _, trapped, _ = map(float, target.ask(f"pace {order}").split())
    metrics = server.scrape()
    return (
        (metrics("calls_total", pid=target.pid, kind="launch") - before) / made,
        trapped / made,
        metrics,
    )


@pytest.mark.timing
@pytest.mark.parametrize("way", WAYS)
def test_a_hot_process_is_sampled_and_a_quiet_one_beside_it_stays_exact(way):
    hot = launcher()
    quiet = Target(
        "k = function('k'); pause(); [(launch(k), time.sleep(0.01)) for _ in range(100)]; cu.standin_fail_next(2); launch(k); pause()"
    )
    server = Server("--budget", "0.5%", GPBPF_ATTACH=way)
    hot.ask("pace 100000 1000")
    quiet.tell()
    ratio, trapped, metrics = pace(server, hot, "100000 2500")
    assert 0.75 < ratio < 1.25
    assert trapped * 100000 * metrics("trap_cost_seconds") < 0.005
    assert 0 < metrics("coverage_ratio", pid=hot.pid, kind="launch") < 0.2
    assert metrics("calls_error_bound", pid=hot.pid, kind="launch") > 0
    assert metrics("coverage_ratio", pid=hot.pid, kind="sync") == 1
    assert metrics("kernel_launches_total", pid=hot.pid, kernel="flood") > 200000
    assert metrics("calls_total", pid=quiet.pid, kind="launch") == 101
    assert metrics("errors_total", pid=quiet.pid) == 1


@pytest.mark.guest
def test_errors_stay_exact_in_a_sampled_export():
    server = Server()
    target = Target("""
        k = function('k')
        for _ in range(300): launch(k, 500); cu.standin_fail_next(701); launch(k)
        pause()
    """)
    metrics = server.scrape()
    assert metrics("coverage_ratio", pid=target.pid, kind="launch") < 1
    assert metrics("errors_total", code=701) == 300


@pytest.mark.timing
def test_a_sampled_wait_lies_within_its_bounds():
    server = Server("--budget", "0.3%")
    target = Target("""
        k = function('k'); cu.standin_set_work(200000, 0, 1); say('ready')
        while True: launch(k); cu.CtxSynchronize(); spin(0.0002)
    """)
    wait_until(lambda: server.scrape()("coverage_ratio", pid=target.pid, kind="sync") < 1)
    first = server.scrape()
    time.sleep(2)
    last = server.scrape()
    waited, unseen = (
        (last(name, **labels) - first(name, **labels)) / (last.time - first.time)
        for name, labels in (
            ("thread_seconds_total", {"state": "gpu_wait"}),
            ("unseen_wait_seconds_total", {}),
        )
    )
    assert waited < 0.7 and waited + unseen > 0.3


def test_ended_processes_lose_their_series_but_not_their_errors():
    server = Server()
    parent = launcher()
    parent.ask("churn 3000 2")
    dying = Target(
        "cu.standin_fail_next(2); cu.MemAlloc_v2(bytes(8), 1); pause(); os.execv('/bin/cat', ['cat'])"
    )
    assert server.scrape().pids() == {parent.pid, dying.pid}
    dying.tell()
    wait_until(lambda: Path(f"/proc/{dying.pid}/comm").read_text() == "cat\n")
    assert dying.ask("echoed") == "echoed"
    metrics = server.scrape()
    assert metrics.pids() == {parent.pid}
    assert metrics("node_errors_total", error="CUDA_ERROR_OUT_OF_MEMORY") == 1
    assert metrics("node_calls_total", kind="launch") == 6000
    assert metrics("lost_total") == 0


def test_series_are_bounded_and_text_stays_text():
    server = Server()
    target = Target(r"""
        open('/proc/self/comm', 'wb').write(b'a"}\\\n\xff 1')
        owner = module()
        for i in range(100): launch(function(f'k{i}"\n', owner), 1 + (i == 7)); time.sleep(0.005)
        for code in range(1000, 1100): cu.standin_fail_next(code); cu.FuncSetAttribute(0)
        for _ in range(300): fork(lambda: (cu.FuncSetAttribute(0), cu.CtxSynchronize(), sys.stdin.read()))
        pause('a-secret-argument')
    """)
    wait_until(lambda: server.scrape()("processes") == 301)
    metrics = server.scrape()
    assert len(metrics.pids()) == 256 and metrics("processes_omitted") == 45
    assert "a-secret-argument" not in metrics.text
    assert len(metrics.samples) == sum(
        not line.startswith("#") for line in metrics.text.splitlines()
    )
    assert len(metrics.select("kernel_launches_total", pid=target.pid)) == 10
    assert len(metrics.select("errors_total", pid=target.pid)) == 16
    assert metrics.select("process_info", pid=target.pid)[0][0]["name"].startswith(r"a\"}\\\\x0a")
    target.finish()


def test_a_reused_handle_never_keeps_its_old_name():
    server = Server()
    target = Target("""
        owner = module(); first = function('before', owner); launch(first, 3); cu.ModuleUnload(owner)
        second = function('after'); assert first == second; launch(second, 5); pause()
    """)
    for _ in range(2):
        kernels = server.scrape().select("kernel_launches_total", pid=target.pid)
        assert {labels["kernel"]: value for labels, value in kernels} == {"before": 3, "after": 5}


def test_cgroup_leaves_its_neighbours_unprobed(cgroup):
    members = cgroup("pids", {}, {})
    neighbour = launcher()
    server = Server("--cgroup", members.parent)
    member = Target(
        f"open('{members}', 'w').write('0'); cu.Init(0); time.sleep(0.3); launch(function('k'), 9); pause()"
    )
    assert neighbour.ask("pace 1000 100").split()[2] == "0"
    metrics = server.scrape()
    assert metrics.pids() == {member.pid}
    assert metrics("calls_total", kind="launch") == 9
    member.finish()


def test_drivers_that_come_and_go_are_found_and_let_go():
    server = Server(driver=None)
    for number in range(14):
        os.mkdir(folder := Path(f"copy{number}").resolve())
        (folder / "libcuda.so.1").write_bytes((STANDIN / "libcuda.so.1").read_bytes())
        target = Target("cu.load(); pause(); launch(function('k'), 3); pause()", folder)
        wait_until(lambda pid=target.pid: pid in server.scrape().pids())
        time.sleep(0.05)
        target.ask()
        assert server.scrape()("calls_total", pid=target.pid, kind="launch") == 3
        target.finish()
    assert server.scrape()("drivers") <= 10
    assert server.stop() == ""


def test_slow_and_malformed_requests_do_not_stall_it():
    server = Server()
    clients = []
    for request in [
        b"",
        b"GET /met",
        b"\0\xff\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * 200,
        b"GET /" + b"a" * 99999,
    ] * 100:
        clients.append(socket.create_connection(("127.0.0.1", server.port)))
        clients[-1].setblocking(False)
        clients[-1].send(request)
    assert server.scrape()("processes") == 0
    for url, data, code in ((server.url + "x", None, 404), (server.url, b"x", 405)):
        with pytest.raises(urllib.error.HTTPError) as error:
            DIRECT.open(url, data)
        assert error.value.code == code
    assert server.stop() == ""


def test_it_listens_on_loopback_unless_told_otherwise():
    for address in ("0", " localhost:0", "http://127.0.0.1:0/metrics"):
        assert Server("--listen", address).url.startswith("http://127.0.0.1:")
    alone = ["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"]
    assert Server(listen=(), prefix=alone).url == "http://127.0.0.1:9472/metrics"
    assert Server("--listen", ":9000", prefix=alone).url == "http://0.0.0.0:9000/metrics"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--listen", "127.0.0.1:99999"], "give an address and a port"),
        (["--budget", "0"], "from 0.001% to 100%"),
        (["--budget", "lots"], "give a percentage"),
        (["--cgroup", "/no/such"], "not a cgroup"),
        (["now"], "not an option"),
    ],
)
def test_bad_options(options, words):
    result = gpbpf("serve", *options, status=None)
    assert result.returncode and words in result.stderr and result.stderr.count("\n") == 1


def test_a_port_that_is_taken():
    server = Server(LD_LIBRARY_PATH=FIXTURES / "nvml")
    assert "in use" in gpbpf("serve", "--listen", server.port, status=1).stderr
    assert wait_until(lambda: server.scrape().select("gpu_power_watts"))[0][1] == 250
