"""Each thread's time, with the cause of each wait."""

import os
import signal

import pytest
from harness import FIXTURES, Recorder, Target, attach, record

# These judge shares of real time, which a busy host can shift.
pytestmark = pytest.mark.timing

each_process = pytest.mark.parametrize("forked", [False, True], ids=["first", "forked"])


def totals(trace, tid, state):
    return dict(
        trace.rows(
            "SELECT reason, sum(end_ns - start_ns) FROM thread_states WHERE tid = ? AND state = ? GROUP BY 1",
            tid,
            state,
        )
    )


def holes(trace):
    return trace.rows(
        "SELECT * FROM (SELECT tid, start_ns, lag(end_ns) OVER (PARTITION BY tid ORDER BY start_ns) AS before"
        " FROM thread_states) WHERE start_ns <> before"
    )


@each_process
@pytest.mark.parametrize(
    ("cause", "reason"), [("mutex", "futex"), ("pipe", "read pipe"), ("fault", "page fault")]
)
def test_a_planted_wait_has_its_reason_waker_and_stack(cause, reason, forked):
    trace = record([FIXTURES / "waits", cause, *["fork"] * forked])
    pid, culprit, waited = map(int, trace.stdout.split())
    found, waker, duration, stack = trace.rows(
        "SELECT reason, waker_tid, end_ns - start_ns, stack_id FROM thread_states"
        " WHERE tid = ? AND state = 'blocked' ORDER BY 3 DESC",
        pid,
    )[0]
    assert (found, waker) == (reason, culprit)
    assert duration == pytest.approx(waited, rel=0.05)
    assert "wait_for_it" in trace.stack(stack)
    assert holes(trace) == []


MEASURED = """
    def work():
        prepare()
        start, used = time.monotonic_ns(), time.thread_time_ns()
        spin(1)
        end = time.monotonic_ns()
        say(os.getpid(), start, end, end - start - (time.thread_time_ns() - used))
    join(fork(work)) if FORKED else work()
"""


def check_runnable(trace, reason):
    tid, start, end, waited = map(int, trace.stdout.split()[-4:])
    found = dict(
        trace.rows(
            "SELECT reason, sum(end_ns - start_ns) FROM thread_states"
            " WHERE tid = ? AND state = 'runnable' AND start_ns BETWEEN ? AND ? GROUP BY 1",
            tid,
            start,
            end,
        )
    )
    assert waited > 3e8
    assert sum(found.values()) == pytest.approx(waited, rel=0.05)
    assert found[reason] > 0.85 * waited, found


@each_process
def test_a_hog_on_the_same_core_is_named(forked):
    pin = f"os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    hog = Target(f"{pin}; open('/proc/self/comm', 'w').write('hog'); say('ready'); spin(60)")
    trace = record(f"\n    def prepare(): {pin}" + MEASURED.replace("FORKED", str(forked)))
    check_runnable(trace, f"CPU held by hog ({hog.pid})")


@each_process
def test_a_quota_is_told_from_a_hog(cgroup, forked):
    quota = cgroup("cpu", {"cpu.cfs_quota_us": 30000}, {"cpu.max": 30000})
    prepare = f"\n    def prepare(): os.write(os.open('{quota}', os.O_WRONLY), b'0')"
    check_runnable(record(prepare + MEASURED.replace("FORKED", str(forked))), "cgroup throttled")


def test_reasons_say_what_was_waited_for():
    trace = record("""
        import fcntl, select, socket
        def later(action):
            threading.Timer(0.03, action).start()
        near, far = socket.socketpair()
        later(lambda: far.send(b"x")); near.recv(1)
        reader, writer = os.pipe()
        poller = select.poll(); poller.register(reader); poller.poll(30)
        held, wanted = open("dataset.lock", "w"), open("dataset.lock", "w")
        fcntl.flock(held, fcntl.LOCK_EX); later(held.close); fcntl.flock(wanted, fcntl.LOCK_EX)
        master = os.open("/dev/ptmx", os.O_RDWR)
        poller = select.poll(); poller.register(master, select.POLLIN); poller.poll(30)
        time.sleep(0.03)
        threading.Thread(target=spin, args=(0.1,)).start(); spin(0.1)
    """)
    reasons = totals(trace, trace.value("SELECT pid FROM processes"), "blocked")
    assert {reason for reason, ns in reasons.items() if ns > 2e7} >= {
        "recvfrom socket",
        "poll pipe",
        "flock file dataset.lock",
        "poll /dev/ptmx",
        "nanosleep",
        "futex (Python GIL)",
    }


def test_a_timer_is_no_waker():
    pin = f"os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    trace = record(f"""
        {pin}
        def busy():
            while os.getppid() == parent: os.urandom(9999); sum(range(999))
        parent = os.getpid(); child = fork(busy)
        for _ in range(50): time.sleep(0.002)
        os.kill(child, 9)
    """)
    assert trace.rows(
        "SELECT count(*), count(waker_tid) FROM thread_states WHERE reason = 'nanosleep'"
    ) == [(50, 0)]


def test_states_cover_the_whole_recording_of_threads_that_never_move():
    trace = attach(
        "threading.Thread(target=time.sleep, args=(99,), daemon=True).start(); time.sleep(0.05); pause(); time.sleep(0.2); pause()"
    )
    start, end = (
        trace.value("SELECT value FROM meta WHERE key = ?", key) for key in ("start_ns", "end_ns")
    )
    spans = trace.rows("SELECT min(start_ns), max(end_ns) FROM thread_states GROUP BY tid")
    assert len(spans) == 2
    assert all(0 <= first - start < 2e7 and last == end for first, last in spans)
    assert trace.rows("SELECT state, reason FROM thread_states WHERE tid <> pid") == [
        ("blocked", "nanosleep")
    ]
    assert holes(trace) == []


def test_a_stopped_process_says_so():
    target = Target("pause()")
    recorder = Recorder("-p", target.pid, "-d", "300ms")
    target.process.send_signal(signal.SIGSTOP)
    assert totals(recorder.wait(), target.pid, "blocked")["stopped"] > 1e8


def test_a_snapshot_shows_a_job_that_hung_before_the_attach():
    target = Target("""
        def in_sync():
            cu.CtxSynchronize()
        def on_lock():
            lock.acquire()
        lock = threading.Lock(); lock.acquire()
        cu.standin_set_work(10**11, 0, 1); launch(1)
        for work in (in_sync, on_lock):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1); pause()
    """)
    trace = Recorder("-p", target.pid, "-d", "100ms", "--sample", "none").wait()
    for moment in ("start", "end"):
        rows = trace.rows(
            "SELECT state, reason, api, stack_id FROM snapshots WHERE moment = ? ORDER BY tid",
            moment,
        )
        (main, syncing, locked), stacks = zip(
            *[(row[:3], trace.stack(row[3])) for row in rows], strict=False
        )
        assert main == ("blocked", "read pipe", None)
        assert syncing in [(state, None, "cuCtxSynchronize") for state in ("running", "runnable")]
        assert locked == ("blocked", "futex", None)
        assert [
            name in stack
            for name, stack in zip(("pause", "in_sync", "on_lock"), stacks, strict=False)
        ] == [True] * 3
    assert trace.value("SELECT count(*) FROM samples") == 0


def test_a_snapshot_of_two_thousand_threads():
    trace = attach("""
        threading.stack_size(1 << 18)
        for _ in range(2000):
            threading.Thread(target=time.sleep, args=(99,), daemon=True).start()
        pause(); time.sleep(0.5); pause()
    """)
    assert trace.value("SELECT count(*) FROM snapshots WHERE moment = 'end'") == 2001
    assert trace.value("SELECT count(stack_id) FROM snapshots WHERE moment = 'end'") == 2001


def test_osrt_keeps_slow_system_calls_with_their_results():
    code = """
        def work():
            time.sleep(0.05)
            reader, writer = os.pipe()
            threading.Timer(0.03, os.write, (writer, b"abc")).start()
            os.read(reader, 10)
        join(fork(work))
    """
    trace = record(code, "-t", "osrt", "--osrt-threshold", "25ms")
    rows = trace.rows(
        "SELECT ranges.name, result, ranges.end_ns - ranges.start_ns FROM ranges JOIN processes USING (pid)"
        " WHERE kind = 'osrt' AND tid = pid AND NOT execed ORDER BY ranges.start_ns"
    )
    assert [row[:2] for row in rows] == [("clock_nanosleep", 0), ("read", 3)]
    assert rows[0][2] == pytest.approx(5e7, rel=0.2)
    assert trace.value("SELECT count(*) FROM thread_states") == 0
    assert not trace.warnings()
    assert record(code).value("SELECT count(*) FROM ranges") == 0


def test_a_pause_leaves_states_and_samples_out():
    trace = attach("pause(); spin(0.8); pause()", "--delay", "400ms")
    resumed = trace.value("SELECT end_ns FROM diagnostics WHERE code = 'paused'")
    assert trace.value("SELECT min(start_ns) FROM thread_states") == resumed
    assert trace.value("SELECT min(time_ns) FROM samples") >= resumed
