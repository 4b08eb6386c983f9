"""stats, diff and the exports that need no outside tool."""

import csv
import io
import json
import os
import random
import shutil
import sqlite3
import statistics
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import (
    GPBPF,
    ROOT,
    Process,
    Recorder,
    Trace,
    build,
    environment,
    gpbpf,
    launcher,
    record,
)
from plants import workload

HOSTILE = [
    "=cmd|' /C calc'!A0",
    '</text></svg><script>alert("x")</script>',
    "\x1b]0;title\x07\x1b[2J",
    'a,b;c"d\ne',
    "]]>&amp;\uffff",
]
STATS = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns)"
READERS = [
    ("stats",),
    ("explain",),
    *[
        ("export", "-f", name, "-o", "out")
        for name in ("perfetto", "html", "flamegraph", "folded", "pprof", "nsys")
    ],
]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("rich"))
    library = build("functions.c", "libfunctions.so", "-O2", "-shared", "-fPIC")
    return record(
        workload(f"""
        lib = ctypes.CDLL("{library}")
        def computes(): spin(0.01)
        def rests(): time.sleep(0.03)
        def launches(): launch(f, 20)
        for name in {[name.encode() for name in HOSTILE]!r} + [b"bad\\xff\\xfe"]:
            lib.nvtxRangePushA(name); launch(function(name)); lib.nvtxRangePop()
        buffer = out(cu.MemAlloc_v2, MIB)
        for step in range(12):
            lib.nvtxRangePushA(b"step" if step % 3 else b"validate")
            computes(); rests(); cu.MemcpyHtoD_v2(buffer, bytes(8), 4096); launches(); cu.CtxSynchronize()
            lib.ncclAllReduce(0, 0, 100, 7, 0, 0, 0); lib.returns(100); lib.nvtxRangePop()
        join(fork(lambda: launch(f, 5)))
    """),
        "-t",
        "cuda,sched,nvtx,nccl,osrt",
        "--probe",
        f"{library}:returns",
        "--sample",
        "499",
    )


def all_reports():
    names = [line.split()[0] for line in gpbpf("stats", "--list").stdout.splitlines()[1:]]
    return [name for name in names if name not in ("gpu_kernel_sum", "gpu_copy_sum")]


def test_every_report_comes_in_every_format_with_the_same_rows(trace):
    tables = json.loads(
        gpbpf("stats", "-f", "json", "-r", ",".join(all_reports()), trace.path).stdout
    )
    assert {name for name, rows in tables.items() if not rows} <= {
        "errors",
        "gpu_counters",
        "diagnostics",
        "snapshots",
    }
    for name, rows in tables.items():
        header, *lines = csv.reader(
            io.StringIO(gpbpf("stats", "-f", "csv", "-r", name, trace.path).stdout)
        )
        assert len(lines) == len(rows)
        assert not rows or header == list(rows[0])
        assert not [cell for line in lines for cell in line if cell.startswith(("=", "@", "+"))]


@pytest.mark.parametrize("width", [80, 132])
def test_tables_fit_the_terminal_and_stay_text(trace, width):
    for arguments in (
        ("stats", "-r", ",".join(set(all_reports()) - {"diagnostics"})),
        ("explain",),
    ):
        text = gpbpf(*arguments, trace.path, env=environment(None, COLUMNS=width)).stdout
        assert [line for line in text.splitlines() if len(line) > width] == []
        assert all(character == "\n" or character >= " " for character in text)


def test_summaries_agree_with_sql(trace):
    durations = sorted(trace.column("SELECT end_ns - start_ns FROM launches"))
    (row,) = [row for row in trace.report("api_sum") if row["Name"] == "cuLaunchKernel"]
    assert (row["Num Calls"], row["Total Time (ns)"], row["Max (ns)"]) == (
        251,
        sum(durations),
        durations[-1],
    )
    assert (row["Med (ns)"], row["P99 (ns)"]) == (statistics.median(durations), durations[248])
    assert row["StdDev (ns)"] == pytest.approx(statistics.stdev(durations), abs=1)
    assert [
        (row["Calls"], row["Size (B)"], row["Operation"]) for row in trace.report("nccl_sum")
    ] == [(12, 4800, "ncclAllReduce")]
    assert sum(row["Blocked (ns)"] for row in trace.report("thread_states")) == trace.value(
        "SELECT sum(end_ns - start_ns) FROM thread_states WHERE state = 'blocked'"
    )
    samples = trace.value("SELECT count(*) FROM samples")
    assert (
        sum(row["Samples"] for row in trace.report("cpu_bottom_up"))
        == samples
        == trace.report("cpu_top_down")[0]["Samples"]
    )
    geometry = trace.report("launch_geometry")[0]
    assert (geometry["Launches"], geometry["Block"], geometry["Occupancy (%)"]) == (
        245,
        "32x1x1",
        None,
    )


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ("cudaapisum", f"Time (%),Total Time (ns),Num Calls,{STATS},Name"),
        ("osrt_sum", f"Time (%),Total Time (ns),Num Calls,{STATS},Name"),
        ("nvtx_sum", f"Time (%),Total Time (ns),Instances,{STATS},Style,Range"),
        ("cuda_gpu_mem_size_sum", f"Total (MB),Count,{STATS.replace('ns', 'MB')},Operation"),
        ("cuda_api_trace", "Start (ns),Duration (ns),Name,Result,CorrID,Pid,Tid,T-Pri,Thread Name"),
    ],
)
def test_nsight_systems_names_give_its_headers(trace, name, header):
    assert (
        gpbpf("stats", "--report", name, "-f", "csv", trace.path).stdout.splitlines()[0] == header
    )


def test_host_time_never_passes_for_gpu_time(trace):
    result = gpbpf("stats", "--report", "gpukernsum", trace.path, status=1)
    assert result.stdout == ""
    assert "--gpu-times" in result.stderr and "launch_sum" in result.stderr


def test_filters(trace):
    def launches(*options):
        return sum(row["Launches"] for row in trace.report("launch_sum", *options))

    child = trace.value("SELECT pid FROM processes WHERE NOT execed")
    assert launches("-p", child) == 5
    assert launches("--range", "validate") == 80
    assert (
        0
        < launches("--to", "450ms")
        < 251
        == launches("--to", "450ms") + launches("--from", "0.45s")
    )
    assert (
        "no NVTX range 'nothing'"
        in gpbpf("stats", "--range", "nothing", trace.path, status=1).stderr
    )


def folded(trace, kind):
    lines = gpbpf(
        "export", "-f", "folded", "--stacks", kind, "-o", "-", trace.path
    ).stdout.splitlines()
    return [(line.rsplit(" ", 1)[0].split(";"), int(line.rsplit(" ", 1)[1])) for line in lines]


def weight(stacks, function, leaf=None):
    return sum(
        n
        for frames, n in stacks
        if any(frame.startswith(function) for frame in frames) and leaf in (None, frames[-1])
    )


def test_folded_stacks_of_each_kind(trace):
    assert weight(folded(trace, "cpu"), "computes (") == pytest.approx(60, rel=0.4)
    assert weight(folded(trace, "waits"), "rests (", "nanosleep") == pytest.approx(3.6e8, rel=0.2)
    launches = folded(trace, "launches")
    assert sum(n for _, n in launches) == 251
    assert weight(launches, "launches (", "gemm(float*)") == 240


def test_a_flame_graph_is_well_formed_whatever_the_names(trace):
    gpbpf("export", "--stacks", "launches", "-o", "graph.svg", trace.path)
    root = ElementTree.parse("graph.svg").getroot()
    assert HOSTILE[1] in [element.text for element in root.iter()]
    assert len([element for element in root.iter() if element.tag.endswith("script")]) == 1


def test_the_nsys_export_has_its_schema(trace):
    gpbpf("export", "-f", "nsys", "-o", "out.sqlite", trace.path)
    out = Trace("out.sqlite")
    assert set(
        out.rows(
            "SELECT value, globalTid >> 24 & 0xffffff, globalTid & 0xffffff, end - start FROM CUPTI_ACTIVITY_KIND_RUNTIME JOIN StringIds ON id = nameId"
        )
    ) == set(trace.rows("SELECT api, pid, tid, end_ns - start_ns FROM calls"))
    assert out.value("SELECT count(*) FROM NVTX_EVENTS WHERE text = 'step' AND eventType = 59") == 8
    assert out.value("SELECT count(*) FROM OSRT_API") == trace.value(
        "SELECT count(*) FROM ranges WHERE kind = 'osrt'"
    )
    assert (
        out.value("SELECT count(*) FROM SCHED_EVENTS WHERE isSchedIn")
        == trace.counts("state", "thread_states")["running"]
    )
    assert not out.rows(
        "SELECT name FROM sqlite_schema WHERE name GLOB '*KERNEL' OR name GLOB '*facts'"
    )


def test_nodes_are_one_job_and_stay_apart(trace):
    Path("job").mkdir()
    for host in ("left", "right"):
        with sqlite3.connect(shutil.copy(trace.path, f"job/{host}.db")) as database:
            database.execute("UPDATE meta SET value = ? WHERE key = 'host'", [host])
    job = Trace("job")
    assert job.report("launch_sum")[0]["Launches"] == 2 * 245
    assert [row["Host"] for row in job.report("processes")] == ["left", "left", "right", "right"]
    assert {frames[0] for frames, _ in folded(job, "cpu")} == {"left", "right"}
    gpbpf("export", "-o", "out.sqlite", "job")
    assert (
        Trace("out.sqlite").value(
            "SELECT count(DISTINCT globalTid) FROM CUPTI_ACTIVITY_KIND_RUNTIME"
        )
        == 4
    )


@pytest.mark.parametrize("reader", READERS, ids=lambda reader: " ".join(reader[:3]))
@pytest.mark.parametrize("damage", ["missing", "empty", "text", "truncated", "foreign", "newer"])
def test_a_bad_file_gets_one_line_and_harms_nothing(trace, reader, damage):
    whole = trace.path.read_bytes()
    contents = {
        "empty": b"",
        "text": b"hello\n" * 99,
        "truncated": whole[: len(whole) // 2],
        "foreign": whole[:68] + bytes(4) + whole[72:],
        "newer": whole[:60] + b"\0\0\0\x63" + whole[64:],
    }
    if damage in contents:
        Path("bad.db").write_bytes(contents[damage])
    Path("out").write_text("precious")
    result = gpbpf(*reader, "bad.db", status=1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert "bad.db" in result.stderr
    assert Path("out").read_text() == "precious"


@pytest.mark.parametrize("seed", range(6))
def test_wild_values_in_a_trace_crash_no_reader(trace, seed):
    chance = random.Random(seed)
    with sqlite3.connect(shutil.copy(trace.path, "wild.db")) as database:
        for (table,) in database.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND sql NOT LIKE '%WITHOUT%'"
        ).fetchall():
            for _, column, *_ in database.execute(f"PRAGMA table_info({table})").fetchall():
                value = chance.choice([None, -1, 0, 10**6, 1 << 40, "text"])
                if (
                    column != "id"
                    and chance.random() < 0.3
                    and (table, column) != ("shape_total", "shape")
                ):
                    database.execute(
                        f"UPDATE {table} SET {column} = ? WHERE rowid % 3 = ?", [value, seed % 3]
                    )
    for reader in [*READERS, ("stats", "-r", ",".join(all_reports())), ("diff", trace.path)]:
        assert gpbpf(*reader, "wild.db", status=None).returncode in (0, 1)


def test_a_read_only_trace_opens_for_an_ordinary_user(trace):
    folder = Path(subprocess.check_output(["mktemp", "-d"], text=True).strip())
    shutil.copy(GPBPF, folder)
    Path(shutil.copy(trace.path, folder / "t.db")).chmod(0o444)
    folder.chmod(0o555)
    explain = Process(
        [
            "setpriv",
            "--reuid=65534",
            "--clear-groups",
            "--regid=65534",
            folder / "gpbpf",
            "explain",
            folder / "t.db",
        ],
        environment(None, ASAN_OPTIONS="detect_leaks=0"),
    )
    assert "launching threads" in explain.read()
    assert explain.finish() == 0
    shutil.rmtree(folder)


def test_an_export_never_replaces_a_trace(trace):
    shutil.copy(trace.path, "t.db")
    assert "would be lost" in gpbpf("export", "-f", "html", "-o", "t.db", "t.db", status=1).stderr
    assert Path("t.db").read_bytes() == trace.path.read_bytes()


def paced(seconds, launches=20, wait=0.002):
    return record(
        workload(f"""
        kernels_take(0); start = time.monotonic()
        for step in range(int({seconds} / 0.02)):
            launch(f, {launches}); time.sleep({wait})
            while time.monotonic() < start + 0.02 * (step + 1): pass
    """)
    ).path


def test_diff_compares_rates_and_times_whatever_the_length():
    base = paced(0.6)

    def changes(other, *options, status=1):
        rows = json.loads(
            gpbpf(
                "diff", "-f", "json", "--threshold", "30 %", *options, base, other, status=status
            ).stdout
        )
        return {(row["Kind"], row["Name"]): row for row in rows}

    assert not [
        name
        for name in changes(paced(1.2), status=None)
        if "held by" not in name[1] and name[1] != "runnable"
    ]
    assert changes(base, status=0) == {}
    doubled = paced(0.6, launches=40)
    assert changes(doubled)["kernel", "gemm(float*)"]["Rate (%)"] == pytest.approx(100, abs=10)
    assert ("kernel", "gemm(float*)") not in changes(doubled, "--threshold", "150", status=None)
    assert changes(paced(0.6, wait=0.01))["wait", "nanosleep"]["Time (%)"] > 200
    assert gpbpf("diff", base, "missing.db", status=2).stdout == ""


@pytest.mark.parametrize(
    "dump", sorted(ROOT.glob("tests/traces/*.sql")), ids=lambda path: path.stem
)
def test_a_trace_of_each_format_still_opens(dump):
    subprocess.run(["sqlite3", "old.db"], input=dump.read_bytes(), check=True)
    launches = Trace("old.db").report("launch_sum")
    assert sum(row["Launches"] for row in launches) == 16 + 5 * 2  # and by the graph
    assert "scale(float*, int)" in gpbpf("stats", "old.db").stdout
    assert "Where the launching threads' time went" in gpbpf("explain", "old.db").stdout
    for kind in ("perfetto", "html", "flamegraph", "folded", "pprof", "nsys"):
        gpbpf("export", "-f", kind, "-o", kind, "old.db")


@pytest.mark.slow
def test_a_report_of_every_call_is_printed_as_it_is_read():
    target = launcher()
    recorder = Recorder("-p", target.pid)
    for _ in range(5):
        target.ask("launch 1 50000")
    trace = recorder.stop()
    count = trace.value("SELECT count(*) FROM calls")
    assert count > 200000
    both = json.loads(
        gpbpf("stats", "-r", "api_sum,api_trace,errors", "-f", "json", trace.path).stdout
    )
    assert [len(rows) for rows in both.values()] == [1, count, 0]
    assert (
        gpbpf("stats", "-r", "cuda_api_trace", "-f", "csv", trace.path).stdout.count("\n")
        == count + 1
    )
    assert gpbpf("stats", "-r", "api_trace", trace.path).stdout.count("Each CUDA call") > 1
