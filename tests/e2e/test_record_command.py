"""`record` and `status` as commands: their output file, signals, errors and sudo."""

import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import (
    FIXTURES,
    GPBPF,
    ROOT,
    STANDIN,
    Recorder,
    Trace,
    environment,
    gpbpf,
    launcher,
    python,
    record,
)

UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]


def test_the_command_keeps_its_streams_and_status():
    result = gpbpf("record", "--", "sh", "-c", "cat; exit 7", input="hello", status=7)
    assert result.stdout == "hello"
    assert result.stderr.startswith("gpbpf: recording")
    record(["sh", "-c", "kill -9 $$"], status=137)


def test_the_command_inherits_nothing_of_ours():
    command = ["sh", "-c", "ls /proc/$$/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n"]
    alone = subprocess.run(command, capture_output=True, text=True, check=True)
    assert record(command).stdout == alone.stdout


def test_output_names():
    gpbpf("record", "true")
    Path("trace7.db").write_text("mine")
    gpbpf("record", "true")
    gpbpf("record", "-o", "on-%h.db", "true")
    names = {"trace1.db", "trace7.db", "trace8.db", f"on-{socket.gethostname()}.db"}
    assert set(os.listdir()) == names
    assert Path("trace8.db").stat().st_mode & 0o777 == 0o600
    gpbpf("record", "-o", "trace7.db", "--force", "true")
    assert set(os.listdir()) == names
    assert Trace("trace7.db").value("SELECT name FROM processes") == "true"


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "say what to record"),
        ("-a -- true", 2, "just one of"),
        ("-p 4000000", 2, "no process 4000000"),
        ("-p python", 2, "not a process ID"),
        ("-p 1 2", 2, "commas"),
        ("--cgroup /tmp", 2, "not a cgroup"),
        ("-d soon -- true", 2, "-d"),
        ("--kernel ( -- true", 2, "--kernel"),
        ("--frobnicate", 2, "--help"),
        ("-- no-such-command", 127, "command not found"),
        ("-o precious --force -- no-such-command", 127, "command not found"),
        ("-- ./precious", 126, "execute permission"),
        ("-o precious -- touch ran", 1, "--force"),
        ("-o link --force -- touch ran", 1, "symbolic link"),
        ("-o /dev/null --force -- touch ran", 1, "not a regular file"),
        ("-o . -- touch ran", 1, "folder"),
        ("-o missing/t.db -- touch ran", 1, "No such file"),
        ("-o /proc/t.db -- touch ran", 1, "cannot write"),
        ("--libcuda precious -- touch ran", 1, "no CUDA driver functions"),
    ],
)
def test_bad_input_gets_one_line_and_harms_nothing(arguments, status, words):
    Path("precious").write_text("keep")
    Path("link").symlink_to("precious")
    (line,) = gpbpf("record", *arguments.split(), status=status).stderr.splitlines()
    assert words in line
    assert set(os.listdir()) == {"precious", "link"}
    assert Path("precious").read_text() == "keep"


def test_no_privileges_gets_the_fix():
    result = gpbpf("record", "--", "touch", "ran", status=1, prefix=UNPRIVILEGED)
    (line,) = result.stderr.splitlines()
    assert "CAP_BPF" in line
    assert not os.listdir()


def test_duration_ends_the_trace_and_the_command_runs_on():
    code = "f = function('k'); launch(f); sys.stdin.readline(); launch(f); sys.exit(5)"
    recorder = Recorder("-d", "1.5s", "--", *python(code), env=environment())
    recorder.expect("gpbpf: the command runs on")
    assert Trace(recorder.path).value("SELECT value FROM meta WHERE key = 'complete'")
    assert recorder.wait(status=5).counts("kernel") == {"k": 1}


def test_signals_go_on_to_the_command():
    code = """
        import signal
        numbers = [signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM]
        signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
        say("ready")
        for _ in numbers:
            say(signal.sigwait(numbers).name)
    """
    recorder = Recorder("--", *python(code))
    recorder.read()
    for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM):
        recorder.signal(number)
        assert recorder.read() == number.name
    assert recorder.wait().value("SELECT value FROM meta WHERE key = 'complete'")


def test_a_terminal_gets_a_live_line():
    target = launcher()
    child, terminal = pty.fork()
    if not child:
        os.execve(GPBPF, [GPBPF, "record", "-p", str(target.pid)], environment(None))
    shown = b""
    while b"gpbpf: recording" not in shown:
        shown += os.read(terminal, 4096)
    target.ask("launch 1 1234")
    while b"1,234 calls" not in shown:
        shown += os.read(terminal, 4096)
    assert b"/s  0 lost" in shown
    os.close(terminal)
    assert os.waitpid(child, 0)[1] == 0, "a closed terminal should finish the trace"
    assert Trace("trace1.db").value("SELECT count(*) FROM launches") == 1234


def test_the_demo_says_which_driver_it_used():
    shutil.copytree(FIXTURES, "fixtures")
    result = subprocess.run(
        [ROOT / "tests/demo", GPBPF, "fixtures"],
        capture_output=True,
        text=True,
        env=environment(None),
        check=True,
    )
    assert "on the GPU" in result.stdout or "stand-in driver" in result.stdout
    assert "3,200" in result.stderr
    assert "demo::scale(float*)" in result.stderr


SUDO_SCENE = """
set -e
for file in passwd group shadow; do cp /etc/$file $file; done
echo "tester:x:4321:4321::/mnt/home:/bin/sh" >> passwd
echo "tester:x:4321:" >> group
echo "tester:*:19000:0:99999:7:::" >> shadow
printf 'Defaults env_reset, !fqdn, secure_path=/usr/bin:/bin\\ntester ALL=(ALL) NOPASSWD: ALL\\n' > sudoers
chmod 440 sudoers
for file in passwd group shadow sudoers; do mount --bind $file /etc/$file; done
chown -R 4321:4321 scene/home
mount --bind scene /mnt
cd /mnt/home
exec setpriv --reuid 4321 --regid 4321 --groups 4321,987 env -i HOME=/mnt/home PATH=/usr/bin:/bin \\
    sh -c '. venv/bin/activate; export PATH=/mnt/home/venv/bin:$PATH CUDA_VISIBLE_DEVICES=2,3 \\
        LD_LIBRARY_PATH=/mnt/driver; sudo /mnt/gpbpf record -- python x.py'
"""


def test_under_sudo_the_command_runs_as_the_user_in_their_environment():
    home = Path("scene/home")
    home.mkdir(parents=True)
    shutil.copy(GPBPF, "scene/gpbpf")
    shutil.copytree(STANDIN, "scene/driver")
    shutil.copy(ROOT / "tests/workload.py", home)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    (home / "x.py").write_text(
        "from workload import *\nimport json\nlaunch(function('mine'), 3)\n"
        "say(json.dumps([sys.prefix, os.getresuid(), os.getgroups(), dict(os.environ)]))"
    )
    command = ["unshare", "--mount", "sh", "-c", SUDO_SCENE]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    prefix, uids, groups, variables = json.loads(result.stdout)
    assert (prefix, uids, sorted(groups)) == ("/mnt/home/venv", [4321] * 3, [987, 4321])
    assert (variables["CUDA_VISIBLE_DEVICES"], variables["HOME"]) == ("2,3", "/mnt/home")
    trace = Trace(home / "trace1.db")
    assert (trace.path.stat().st_uid, trace.path.stat().st_mode & 0o777) == (4321, 0o600)
    assert trace.counts("kernel") == {"mine": 3}
    assert not trace.warnings()


def status(*arguments, **options):
    report = json.loads(gpbpf("status", "-f", "json", *arguments, **options).stdout)
    for check in report["checks"]:
        assert (check["fix"] is None) == (check["status"] == "ok")
    return report["ok"], {check["name"]: check for check in report["checks"]}


def test_status_attaches_to_the_driver_of_a_process():
    ok, checks = status("-p", launcher().pid)
    assert ok
    assert checks["process"]["status"] == checks["programs"]["status"] == "ok"
    assert str(STANDIN) in gpbpf("status", env=environment()).stdout


def test_status_tells_of_fallbacks():
    assert "fallback_sites" in status("--libcuda", FIXTURES / "UNPROVABLE")[1]


def mounted_over(folder, then="true"):
    return ["unshare", "-m", "sh", "-c", f'mount -t tmpfs none {folder}; {then}; exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("prefix", "check", "fix"),
    [
        (UNPRIVILEGED, "privileges", "--privileged"),
        (["unshare", "--user", "--map-root-user"], "privileges", "rootless"),
        (mounted_over("/sys/kernel/btf"), "btf", "CONFIG_DEBUG_INFO_BTF"),
        (
            mounted_over(
                "/sys/kernel",
                "mkdir /sys/kernel/security; echo '[confidentiality]' >/sys/kernel/security/lockdown",
            ),
            "lockdown",
            "lockdown=integrity",
        ),
    ],
)
def test_status_gives_the_fix(prefix, check, fix):
    ok, checks = status(prefix=prefix, status=1)
    assert not ok
    assert checks[check]["status"] == "failed"
    assert fix in checks[check]["fix"]


@pytest.mark.parametrize(
    "command", ["record", "stats", "explain", "diff", "export", "top", "serve", "status"]
)
def test_help_has_examples(command):
    assert f"gpbpf {command}" in gpbpf(command, "--help").stdout.split("Examples:")[1]
    assert command in gpbpf("--help").stdout
