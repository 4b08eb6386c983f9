"""Which processes are traced, and that the others do not pay."""

import os
import shutil
from pathlib import Path

import pytest
import scenarios
from harness import (
    FIXTURES,
    PROVABLE_STANDINS,
    STANDIN,
    Recorder,
    Target,
    attach,
    environment,
    launcher,
    python,
    record,
    wait_until,
)

each_way = pytest.mark.parametrize("way", ["links", "tracefs"])

# Answers each line with whether there is a breakpoint in its own cuLaunchKernel.
NEIGHBOUR = """
    address = ctypes.cast(cu.load().cuLaunchKernel, ctypes.c_void_p).value
    cu.Init(0)
    while True:
        launch(1)
        pause(b"\\xcc" in ctypes.string_at(address + 7, 1))
"""


@pytest.mark.parametrize("driver", PROVABLE_STANDINS, ids=lambda path: path.name)
def test_a_tree_of_forked_workers(driver):
    scenarios.check_forked_tree(driver)


def test_pid_takes_the_descendants_that_exist():
    trace = attach("""
        f = function("k")
        go, tell = os.pipe()
        def work(times, *children):
            os.read(go, 1)
            launch(f, times)
            join(*children)
        child = fork(lambda: work(2, fork(lambda: (say("ready"), work(3)))))
        sys.stdin.readline()
        os.write(tell, b"go")
        join(child)
    """)
    assert sorted(trace.counts("pid").values()) == [2, 3]
    assert trace.value("SELECT count(*) FROM processes") == 3


def test_several_pids_as_people_paste_them():
    first, second, other = launcher(), launcher(), launcher()
    recorder = Recorder("-p", f" {first.pid},\n{second.pid}\n")
    for count, target in enumerate((first, second, other), 1):
        target.ask(f"launch 1 {count}")
    assert recorder.stop().counts("pid") == {first.pid: 1, second.pid: 2}


def test_all_takes_old_and_new_cuda_processes_only():
    old = launcher()
    Target("pause()")
    recorder = Recorder("-a")
    new = launcher()
    old.ask("launch 1 3")
    new.ask("launch 1 4")
    trace = recorder.stop()
    assert trace.counts("pid") == {old.pid: 3, new.pid: 4}
    assert trace.column("SELECT pid FROM processes ORDER BY 1") == [old.pid, new.pid]


def cgroup_roots():
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    versions = {m[2]: m[1] for m in mounts if m[2] == "cgroup2" or "pids" in m[3].split(",")}
    return list(versions.values())


@pytest.mark.parametrize("root", cgroup_roots())
def test_cgroup_takes_its_members_and_those_below(root):
    outer = Path(root) / f"gpbpf-test-{os.urandom(4).hex()}"
    inner = outer / ("docker-" + "ab" * 32 + ".scope")
    inner.mkdir(parents=True)
    enter = ["sh", "-c", f'echo $$ > {inner}/cgroup.procs; exec "$0"', FIXTURES / "launcher"]
    members = []
    try:
        members.append(Target(enter))
        outsider = launcher()
        recorder = Recorder("--cgroup", f"{outer}/")
        members.append(Target(enter))
        outsider.ask("launch 1 9")
        members[0].ask("launch 1 2")
        child = int(members[1].ask("fork 1 5"))
        trace = recorder.stop()
    finally:
        for member in members:
            member.finish()
        inner.rmdir()
        outer.rmdir()
    assert trace.counts("pid") == {members[0].pid: 2, child: 5}
    assert set(trace.column("SELECT container FROM processes")) == {"ab" * 32}


@each_way
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_neighbour_has_no_breakpoints_on_its_launches(way, comes_first):
    target = launcher()
    neighbour = Target(NEIGHBOUR) if comes_first else None
    recorder = Recorder("-p", target.pid, env=environment(None, GPBPF_ATTACH=way))
    target.tell("flood 2 600")
    neighbour = neighbour or Target(NEIGHBOUR)
    made = int(target.read().split()[0])
    wait_until(lambda: neighbour.ask() == "False")
    children = target.ask("fork 3 50").split()
    trace = recorder.stop()
    counts = trace.counts("pid")
    counts[target.pid] += trace.lost()
    assert counts == {target.pid: made, **{int(child): 50 for child in children}}
    assert trace.warnings() <= {"lost_calls", "lost_states"}
    assert trace.value("SELECT count(*) FROM launches WHERE (end_ns > start_ns) IS NOT 1") == 0


def test_the_neighbour_can_see_a_breakpoint():
    neighbour = Target(NEIGHBOUR)
    recorder = Recorder("-p", neighbour.pid)
    assert neighbour.ask() == "True"
    recorder.stop()


def test_a_child_that_is_armed_late_has_a_gap():
    Target(NEIGHBOUR)
    trace = record("""
        f = function("k")
        def work():
            start = time.monotonic_ns()
            launch(f, 5)
            say(os.getpid(), start, time.monotonic_ns())
            module()
            time.sleep(0.5)
            launch(f, 7)
        join(fork(work))
    """)
    child, start, end = map(int, trace.stdout.split())
    gaps = "SELECT pid, start_ns < ?, end_ns > ? FROM diagnostics WHERE code = 'gap'"
    assert trace.rows(gaps, start, end) == [(child, 1, 1)]
    assert trace.counts("kernel") == {"k": 7}


@pytest.mark.guest
@pytest.mark.parametrize("has_neighbour", [False, True])
def test_a_process_whose_leader_exits_first(has_neighbour):
    if has_neighbour:
        Target(NEIGHBOUR)
    trace = record("""
        f = function("k")
        def work():
            time.sleep(0.5)
            launch(f, 5)
            os._exit(0)
        threading.Thread(target=work).start()
        ctypes.CDLL(None).syscall(60, 0)
    """)
    assert trace.counts("kernel") == {"k": 5}
    assert ("stay_wide" in trace.warnings()) == has_neighbour
    assert trace.value("SELECT end_ns > (SELECT max(end_ns) FROM calls) FROM processes")


@pytest.mark.guest
@pytest.mark.parametrize("has_neighbour", [False, True])
def test_exec_from_a_side_thread(has_neighbour):
    if has_neighbour:
        Target(NEIGHBOUR)
    after = python("cu.Init(0); launch(function('after'), 3)")
    trace = record(f"""
        launch(function("before"), 2)
        in_thread(lambda: os.execv(sys.executable, {after!r}))
    """)
    assert trace.counts("kernel") == {"before": 2, "after": 3}
    assert trace.value("SELECT count(*) FROM processes") == 1


@pytest.mark.parametrize("has_neighbour", [False, True])
@pytest.mark.parametrize("way", ["vfork", "spawn"])
def test_a_child_that_shares_its_parents_memory_until_it_execs(way, has_neighbour):
    if has_neighbour:
        Target(NEIGHBOUR)
    trace = record([FIXTURES / "lives", way])
    parent, child = map(int, trace.stdout.split())
    counts = trace.counts("pid")
    assert counts[parent] == 3
    assert counts.get(child) == 4 or trace.rows(
        "SELECT 1 FROM diagnostics WHERE code = 'gap' AND pid = ?", child
    )


def test_a_daemon_is_followed_after_the_command_has_exited():
    trace = record("""
        f = function("k")
        def daemon():
            os.setsid()
            time.sleep(0.3)
            launch(f, 4)
        join(fork(lambda: fork(daemon)))
    """)
    assert trace.counts("kernel") == {"k": 4}


@pytest.mark.guest
def test_a_reused_pid_is_another_process():
    trace = record("""
        first = fork(lambda: launch(function("first"), 2))
        join(first)
        with open("/proc/sys/kernel/ns_last_pid", "w") as file:
            file.write(str(first - 1))
        second = fork(lambda: launch(function("second"), 3))
        join(second)
        say(first, second)
    """)
    first, second = map(int, trace.stdout.split())
    assert first == second
    assert trace.value("SELECT count(*) FROM processes WHERE pid = ?", first) == 2
    assert trace.counts("kernel") == {"first": 2, "second": 3}


def test_ten_thousand_short_lived_children():
    target = launcher()
    recorder = Recorder("-p", target.pid)
    for _ in range(10):
        target.ask("churn 1000 2")
    trace = recorder.stop()
    assert trace.value("SELECT count(*) FROM launches") == 20000
    assert trace.value("SELECT count(*) FROM processes WHERE exit_code = 0") == 10000
    # Each child asks for a stack, and stacks give way when the unwinder is short of CPU.
    assert trace.warnings() <= {"lost_stacks"}


LOADS_LATE = """
    cu.path = os.path.abspath("hidden") + "/libcuda" + ".so.1"
    cu.Init(0)
    time.sleep(0.4)
    launch(function("k"), 5)
"""


def test_a_driver_in_an_unforeseen_place_is_found_with_a_gap():
    shutil.copytree(STANDIN, "hidden")
    trace = record(LOADS_LATE, driver=None)
    assert trace.counts("kernel") == {"k": 5}
    assert trace.warnings() == {"gap"}


def test_libcuda_option_leaves_no_gap():
    shutil.copytree(STANDIN, "hidden")
    trace = record(LOADS_LATE, "--libcuda", "hidden/libcuda.so.1", driver=None)
    assert trace.value("SELECT end_ns - start_ns FROM calls WHERE api = 'cuInit'") >= 10**8
    assert not trace.warnings()


def test_a_driver_loaded_after_the_attach_has_no_gap():
    trace = attach("pause(); launch(function('k'), 2)")
    assert trace.counts("kernel") == {"k": 2}
    assert not trace.warnings()


def test_a_driver_that_is_closed_and_loaded_again():
    trace = record("""
        import _ctypes
        for name in ("first", "second"):
            driver = Driver()
            launch_handle = out(driver.ModuleGetFunction, 1, name)
            driver.Launch(launch_handle)
            _ctypes.dlclose(driver.library._handle)
            assert "libcuda" not in open("/proc/self/maps").read()
    """)
    assert trace.counts("kernel") == {"first": 1, "second": 1}


def test_no_libcuda_is_a_warning():
    trace = record(["true"])
    assert trace.warnings() == {"no_libcuda"}
    assert "no traced process loaded libcuda" in trace.stderr


def test_an_idle_driver_is_told_from_none():
    assert attach("cu.load(); pause()").warnings() == {"no_cuda_calls"}


@pytest.mark.parametrize(("name", "advice"), [("docker", "docker inspect"), ("srun", "srun sudo")])
def test_a_command_that_delegates_gets_the_right_command(name, advice):
    shutil.copy("/bin/true", name)
    trace = record([f"./{name}", "run"])
    assert trace.warnings() == {"delegated"}
    assert advice in trace.stderr


def test_rank_and_job_are_all_that_is_kept_of_the_environment():
    code = "time.sleep(0.3); join(fork(lambda: launch(1)))"
    trace = record(code, RANK=3, SLURM_PROCID=0, SLURM_JOB_ID=77, API_TOKEN="hunter2-hunter2")
    assert trace.rows("SELECT rank, job FROM processes") == [(3, "77")] * 2
    assert b"hunter2" not in trace.path.read_bytes()
