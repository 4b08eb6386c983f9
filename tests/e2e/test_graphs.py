"""A captured launch has not run; a replay runs what was captured, or is opaque."""

import pytest
from harness import attach, record

CAPTURE = """
    use_device()
    a, b = function("kernel_a"), function("kernel_b")
    main, side, event = out(cu.StreamCreate, 0), out(cu.StreamCreate, 0), out(cu.EventCreate, 0)
    def capture(times=2, during=lambda: None):
        cu.StreamBeginCapture_v2(main, 0)
        launch(a, times, main)
        cu.EventRecord(event, main)
        cu.StreamWaitEvent(side, event, 0)
        launch(b, 1, side)
        during()
        return end_capture(main)
    def replay(executable, times):
        for _ in range(times):
            cu.GraphLaunch(executable, main)
    def instantiate(graph):
        return out(cu.GraphInstantiateWithFlags, graph, 0)
"""


def runs(trace):
    rows = trace.report("launch_sum")
    return {row["Name"].split(" 0x")[0]: row["Launches"] for row in rows}


def test_replays_count_the_captured_kernels():
    trace = record(
        CAPTURE
        + """
    graph = capture(during=lambda: launch(b, 1, out(cu.StreamCreate, 1)))
    executable = instantiate(graph)
    cu.GraphDestroy(graph)
    replay(executable, 10)
    launch(b, 1, side)
    """
    )
    assert trace.rows("SELECT kernel, captured, count(*) FROM launches GROUP BY 1, 2") == [
        ("kernel_a", 1, 2),
        ("kernel_b", 0, 2),
        ("kernel_b", 1, 1),
    ]
    assert runs(trace) == {"kernel_a": 20, "kernel_b": 12}
    assert trace.counts("kernels", "graph_launches") == {3: 10}


def test_an_update_changes_what_later_replays_run():
    trace = record(
        CAPTURE
        + """
    executable = instantiate(capture(1))
    replay(executable, 10)
    cu.GraphExecUpdate_v2(executable, capture(5), 0)
    replay(executable, 100)
    """
    )
    assert runs(trace) == {"kernel_a": 510, "kernel_b": 110}


@pytest.mark.parametrize(
    "making",
    [
        "executable = instantiate(capture()); cu.GraphExecKernelNodeSetParams_v2(executable, 1, 0)",
        "graph = capture(); cu.GraphAddNode(0, graph); executable = instantiate(graph)",
        "executable = instantiate(capture(during=lambda: cu.GraphAddNode(0, event + 0x100)))",
        "executable = instantiate(0x1234)",
    ],
)
def test_a_graph_edited_by_hand_is_opaque(making):
    trace = record(CAPTURE + f"    {making}; replay(executable, 7)")
    assert {name: count for name, count in runs(trace).items() if count} == {"(opaque graph": 7}
    assert trace.counts("kernels", "graph_launches") == {None: 7}


def test_a_graph_from_before_the_attach_has_its_own_row():
    trace = attach(
        CAPTURE + "    executable = instantiate(capture()); pause(); replay(executable, 4)"
    )
    assert runs(trace) == {"(opaque graph": 4}


def test_an_attach_in_the_middle_of_a_capture():
    trace = attach(
        CAPTURE
        + """
    graph = capture(during=lambda: (pause(), launch(a, 3, main)))
    launch(a, 1, main)
    replay(instantiate(graph), 2)
    """
    )
    assert trace.column("SELECT captured FROM launches ORDER BY call_id") == [1, 1, 1, 0]
    assert trace.counts("kernels", "graph_launches") == {None: 2}
