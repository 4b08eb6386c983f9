"""One test of each kind of probe, on a kernel other than the machine's."""

import sys

import pytest
import python_stacks
import scenarios
from harness import FIXTURES, STANDIN, record

pytestmark = pytest.mark.guest


def test_calls_of_a_forked_tree():
    scenarios.check_forked_tree(STANDIN)


def test_stacks():
    # Under emulation the recorder looks at waiting threads as seldom as twice a second.
    python_stacks.check_against_traceback(sys.executable, wait_s=1.5)


def test_a_wait():
    trace = record([FIXTURES / "waits", "pipe"], "-t", "sched,osrt")
    pid, culprit, _ = map(int, trace.stdout.split())
    assert trace.rows("SELECT tid, waker_tid FROM thread_states WHERE reason = 'read pipe'") == [
        (pid, culprit)
    ]
    assert (
        trace.value("SELECT count(*) FROM ranges WHERE name = 'read' AND end_ns - start_ns > 2e8")
        == 1
    )
