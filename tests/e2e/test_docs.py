"""The manual agrees with the product."""

import re

from harness import ROOT, gpbpf, record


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
