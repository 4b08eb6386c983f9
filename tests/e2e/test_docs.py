"""The manual agrees with the product."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    FIXTURES,
    GPBPF,
    ROOT,
    TIMEOUT,
    Process,
    Target,
    environment,
    gpbpf,
    read_line,
    record,
)
from live import Server

PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_views_and_the_examples():
    trace = record("launch(function('k')); time.sleep(0.01)")
    views = re.findall(r"^\| `(\w+)` \| ([\w, ]+) \|$", page("trace.md"), re.M)
    assert len(views) == 19
    for view, columns in views:
        assert trace.column("SELECT name FROM pragma_table_info(?)", view) == columns.split(", ")
    examples = re.findall(r"^SELECT.*?;", page("trace.md"), re.M | re.S)
    assert [bool(trace.rows(sql)) for sql in examples] == [False, True, True]


def test_every_option_report_and_diagnostic_is_described():
    options = set(re.findall(r"  (--?[a-z-]+)", gpbpf("record", "--help").stdout)) - {"-h"}
    reports = [line.split()[0] for line in gpbpf("stats", "--list").stdout.splitlines()[1:]]
    source = "".join(path.read_text() for path in ROOT.glob("user/*/*.c"))
    codes = re.findall(r'(?:SEVERITY|NOTE)_(?:WARNING|INFO),\s*"(\w+)"', source)
    for names, name in (
        (options, "recording.md"),
        (reports, "reading.md"),
        (codes, "troubleshooting.md"),
    ):
        assert len(names) > 15
        assert [each for each in names if f"`{each}" not in page(name)] == []


def test_every_live_option_and_metric_is_described():
    helps = gpbpf("top", "--help").stdout + gpbpf("serve", "--help").stdout
    names = {
        *re.findall(r"(--[a-z]+)[= ] *\S", helps),
        *re.findall(
            r"^# TYPE gpbpf_(\w+)", Server(LD_LIBRARY_PATH=FIXTURES / "nvml").scrape().text, re.M
        ),
    }
    assert len(names) > 30
    assert [name for name in names - {"--help"} if f"`{name}" not in page("live.md")] == []


def test_every_link_leads_somewhere():
    for path in PAGES:
        for target, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", path.read_text()):
            linked = path.parent / (target or path.name)
            assert linked.exists(), target
            assert not heading or re.search(
                rf"^#+ {heading.replace('-', '.')}$", linked.read_text(), re.M | re.I
            ), heading


def examples():
    """Each command in the manual and in --help, but those with [, ( or ..., which show a form."""
    names = re.findall(r"^  (\w+) ", gpbpf("--help").stdout, re.M)
    texts = [path.read_text() for path in PAGES] + [gpbpf(name, "--help").stdout for name in names]
    pattern = rf"(?:^ +|\| `)(?:sudo )?(gpbpf (?:{'|'.join(names)})\b.*?)(?:`|  |$)"
    return sorted(
        {
            line
            for text in texts
            for line in re.findall(pattern, text, re.M)
            if not re.search(r"[\[(]|\.\.\.", line)
        }
    )


@pytest.mark.slow
def test_the_commands_run():
    job = "k = function('k'); say('ready')\nfor _ in range({}): launch(k); cu.CtxSynchronize(); spin(0.001)"
    target = Target(job.format(10**9))
    sample = record(job.format(300)).path
    Path("train.py").write_text("from workload import *\n" + job.format(3))
    os.mkdir("bin")
    os.symlink(GPBPF, "bin/gpbpf")
    os.symlink(sys.executable, "bin/python")
    env = environment(PATH=f"{Path('bin').resolve()}:{os.environ['PATH']}")
    assert len(examples()) > 30
    for line in examples():
        # This one needs a library that is built only where CUPTI's headers are. tests/outside runs it.
        line = re.sub(r"\b(PID|4242)\b", str(target.pid), line).replace(" --gpu-times", "")
        if not line.startswith("gpbpf record"):
            for name in re.findall(r"[\w*-]+\.db|\w+/(?= |$)", line):
                os.makedirs(Path(name + "x").parent, exist_ok=True)
                shutil.copy(sample, name.replace("*", "a"))
            shutil.copy(sample, "trace99.db")
        # With a network of its own, `serve` can take any address.
        command = Process(
            ["unshare", "--net", "sh", "-c", f"ip link set lo up; exec {line}"],
            env,
            subprocess.PIPE,
        )
        if re.match(r"gpbpf (serve|record (?!.* -- |-- ))", line):
            assert re.match("gpbpf: (serving|recording)", read_line(command.process.stderr)), line
            command.process.terminate()
        said = command.process.communicate(timeout=TIMEOUT)[1].decode()
        assert command.process.returncode == 0, (line, said)


def test_the_make_targets_exist():
    named = {
        name
        for path in PAGES
        for name in re.findall(r"(?:^    |`)(?:sudo )?make ([a-z][\w-]*)", path.read_text(), re.M)
    }
    rules = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("*/*.mk")))
    assert len(named) > 8
    assert [name for name in named if f"\n{name}:" not in rules] == []
