"""Runs gpbpf and the workloads that it traces, and reads the traces."""

import json
import os
import re
import select
import signal
import sqlite3
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GPBPF = os.environ.get("GPBPF", str(ROOT / "build/gpbpf"))
FIXTURES = ROOT / "build/tests"
OUTSIDE = Path(os.environ.get("OUTSIDE", ROOT / "build/outside"))
STANDIN = FIXTURES / "GUARD_FIRST"
PROVABLE_STANDINS = [STANDIN, FIXTURES / "PUSH_FIRST"]
REAL_DRIVERS = {v: OUTSIDE / f"driver-{v}/cuda-compat" for v in ("575", "590", "595")}
SLOWNESS = int(os.environ.get("TEST_SLOWNESS", "1"))  # of an emulated machine
TIMEOUT = 60 * SLOWNESS


def environment(driver=STANDIN, **extra):
    found = {"LD_LIBRARY_PATH": str(driver)} if driver else {}
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("SUDO_")}
    inherited.pop("LD_LIBRARY_PATH", None)
    inherited.pop("COLUMNS", None)
    return {**inherited, **found, **{k: str(v) for k, v in extra.items()}}


def python(code, interpreter=sys.executable):
    """A command that runs `code` with tests/workload.py's names in scope."""
    return [interpreter, "-S", "-c", "from workload import *\n" + textwrap.dedent(code)]


def check_clean(stderr):
    for sign in ("Sanitizer", "runtime error:", "CRITICAL", "Traceback"):
        assert sign not in stderr, stderr


def gpbpf(*arguments, status=0, env=None, prefix=(), **options):
    result = subprocess.run(
        [*map(str, prefix), GPBPF, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
        env=env or environment(None),
        check=False,
        **options,
    )
    check_clean(result.stderr)
    assert status is None or result.returncode == status, result.stderr
    return result


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return value


def read_line(stream):
    assert select.select([stream], [], [], TIMEOUT)[0], "timed out"
    return stream.readline().decode(errors="replace")


def cpu_seconds(pid):
    """With its helpers."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")")[1].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid):
    """Beside the rings."""
    mappings = re.findall(
        r"^\w+-\w+ (.*)\n(?:.*\n)*?Rss: +(\d+)", Path(f"/proc/{pid}/smaps").read_text(), re.M
    )
    return sum(int(kib) for name, kib in mappings if "bpf-map" not in name) / 1024


class Trace:
    def __init__(self, path, stderr="", stdout=""):
        self.path, self.stderr, self.stdout = Path(path), stderr, stdout

    def rows(self, sql, *parameters):
        database = sqlite3.connect(self.path)
        try:
            return database.execute(sql, parameters).fetchall()
        finally:
            database.close()

    def column(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        (value,) = self.column(sql, *parameters)
        return value

    def counts(self, column, view="launches"):
        return dict(self.rows(f"SELECT {column}, count(*) FROM {view} GROUP BY 1"))

    def warnings(self):
        return set(self.column("SELECT code FROM diagnostics WHERE severity = 'warning'"))

    def lost(self):
        return self.value("SELECT total(count) FROM diagnostics WHERE code = 'lost_calls'")

    def stack(self, stack_id, columns="function", where="1"):
        sql = f"SELECT {columns} FROM frames WHERE stack_id = ? AND {where} ORDER BY depth"
        return (self.rows if "," in columns else self.column)(sql, stack_id)

    def report(self, name, *options):
        return json.loads(gpbpf("stats", "-r", name, "-f", "json", *options, self.path).stdout)


def fresh_path():
    return Path(f"t{time.monotonic_ns()}.db").resolve()


def record(command, *options, status=0, driver=STANDIN, **variables):
    """Records a command, or Python code, from start to end."""
    path = fresh_path()
    command = python(command) if isinstance(command, str) else command
    env = environment(driver, **variables)
    result = gpbpf("record", "-o", path, *options, "--", *command, status=status, env=env)
    return Trace(path, result.stderr, result.stdout)


class Process:
    """Something that a test has started. conftest.py ends those that are left."""

    started = []

    def __init__(self, command, env, stderr=None):
        self.process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            env=env,
        )
        self.pid = self.process.pid
        Process.started.append(self.process)

    def read(self):
        return read_line(self.process.stdout).strip()

    def tell(self, line=""):
        self.process.stdin.write(line.encode() + b"\n")

    def ask(self, line=""):
        self.tell(line)
        return self.read()

    def close(self):
        with self.process:
            self.process.kill()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(TIMEOUT)


class Target(Process):
    """A workload that has run up to its first `pause()`, or has said that it is ready."""

    def __init__(self, command, driver=STANDIN, **variables):
        command = python(command) if isinstance(command, str) else command
        super().__init__(command, environment(driver, **variables))
        self.greeting = self.read()
        assert self.greeting


def launcher(*arguments, driver=STANDIN, **variables):
    return Target([FIXTURES / "launcher", *arguments], driver, **variables)


class Recorder(Process):
    """A gpbpf that has said that it is recording."""

    def __init__(self, *arguments, env=None, prefix=(), program=GPBPF, folder=None):
        self.path = folder / "t.db" if folder else fresh_path()
        command = [*prefix, program, "record", "-o", self.path, *arguments]
        super().__init__(command, env or environment(None), subprocess.PIPE)
        self.said = ""
        self.expect("gpbpf: recording")

    def expect(self, start):
        while True:
            line = read_line(self.process.stderr)
            self.said += line
            assert line, self.said
            if line.startswith(start):
                return

    def signal(self, number):
        self.process.send_signal(number)

    def wait(self, status=0):
        stdout, stderr = self.process.communicate(timeout=TIMEOUT)
        self.said += stderr.decode()
        check_clean(self.said)
        assert self.process.returncode == status, self.said
        return Trace(self.path, self.said, stdout.decode())

    def stop(self):
        self.signal(signal.SIGINT)
        return self.wait()


def attach(code, *options, driver=STANDIN, env=None, **variables):
    """Records a workload from its first `pause()` to its second, or to its end."""
    target = Target(code, driver, **variables)
    recorder = Recorder("-p", target.pid, *options, env=env)
    said = target.ask()
    trace = recorder.stop()
    trace.pid, trace.stdout = target.pid, said
    assert target.finish() == 0
    return trace


def build(source, output, *options, compiler="cc"):
    """Compiles one of tests/programs, which tests need in several forms."""
    source = ROOT / "tests/programs" / source
    subprocess.run(
        [compiler, "-D_GNU_SOURCE", source, "-o", output, *map(str, options)], check=True
    )
    return Path(output).resolve()
