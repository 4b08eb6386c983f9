"""A target chooses its files, names and handles, and we read them as root."""

import ctypes
import os
import random
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    STANDIN,
    Recorder,
    Target,
    attach,
    build,
    gpbpf,
    launcher,
    python,
    record,
    resident_mib,
    wait_until,
)
from live import Server

DRIVER = (STANDIN / "libcuda.so.1").read_bytes()
# Maps files as code, as a loader would, but runs none of it.
MAPS = """
    import glob, mmap
    k = function('_Z1kv'); pause()
    kept = [mmap.mmap(os.open(path, os.O_RDONLY), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC) for path in glob.glob('bad*/*')]
    for path in glob.glob('bad*1/*'): os.truncate(path, 100)
    time.sleep(0.5); launch(k, 3); pause()
"""


class OpenWatch:
    """Tells whether anyone has opened a file."""

    def __init__(self, path):
        libc = ctypes.CDLL(None)
        self.fd = libc.inotify_init1(os.O_NONBLOCK)
        assert libc.inotify_add_watch(self.fd, os.fsencode(path), 0x20) > 0

    def was_opened(self):
        try:
            return bool(os.read(self.fd, 4096))
        except BlockingIOError:
            return False


def test_damaged_huge_and_shrinking_drivers_harm_nothing():
    chance = random.Random(7)
    for number in range(20):
        damaged = bytearray(DRIVER)
        for _ in range(30):
            region = chance.choice(
                [range(16, 700), range(len(DRIVER) - 2500, len(DRIVER)), range(16, 12000)]
            )
            damaged[chance.choice(region)] = chance.choice([0, 0x7F, 0xFF, chance.randrange(256)])
        os.mkdir(f"bad{number}")
        Path(f"bad{number}/libcuda.so.1").write_bytes(damaged)
        if number % 4 == 0:
            os.truncate(f"bad{number}/libcuda.so.1", 1 << 40)
    target = Target(MAPS)
    recorder, server = Recorder("-p", target.pid), Server("--budget", "100%")
    target.ask()
    assert server.scrape()("calls_total", pid=target.pid, kind="launch") == 3
    assert max(resident_mib(recorder.pid), resident_mib(server.pid)) < 1000
    assert recorder.stop().counts("kernel") == {"_Z1kv": 3}
    server.stop()


def test_made_up_drivers_cannot_blind_a_server_to_the_real_one():
    server = Server("--budget", "100%", driver=None)
    for number in range(3):
        os.mkdir(f"fake{number}")
        exports = "".join(
            f".globl cuX{number}_{i}\n.type cuX{number}_{i}, @function\ncuX{number}_{i}: ret\n.size cuX{number}_{i}, 1\n"
            for i in range(2000)
        )
        subprocess.run(
            ["cc", "-shared", "-nostdlib", "-xassembler", "-", "-o", f"fake{number}/libcuda.so.1"],
            input=exports,
            text=True,
            check=True,
        )
        Target("cu.load(); pause()", Path(f"fake{number}").resolve())
    target = Target("cu.Init(0); pause(); launch(function('k'), 3); pause()")
    wait_until(lambda: server.scrape()("drivers") and target.pid in server.scrape().pids())
    time.sleep(0.2)
    target.ask()
    assert server.scrape()("calls_total", pid=target.pid, kind="launch") == 3


def test_pipes_devices_and_loops_in_the_library_path_are_not_opened():
    for name in ("pipe", "device", "loop"):
        os.mkdir(name)
    os.mkfifo("pipe/libcuda.so.1")
    os.symlink("/dev/zero", "device/libcuda.so.1")
    os.symlink("libcuda.so.1", "loop/libcuda.so.1")
    watch = OpenWatch("pipe/libcuda.so.1")
    trace = attach(
        f"cu.path = '{STANDIN}/libcuda.so.1'; k = function('k'); pause(); launch(k, 2)",
        driver=None,
        MORE="LD_LIBRARY_PATH=pipe:device:loop",
    )
    assert trace.value("SELECT count(*) FROM launches") == 2
    assert not watch.was_opened()


def test_no_path_leads_out_of_the_targets_root():
    secret = Path(shutil.copy(STANDIN / "libcuda.so.1", "secret.so")).resolve()
    program = build("stacks.c", "program", "-O2", "-g")
    debug = Path("program.debug").resolve()
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    for folder in ("a", "b", "c", "proc"):
        os.makedirs(f"jail/{folder}")
    subprocess.run(
        ["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program, "jail/program"],
        check=True,
    )
    os.symlink(debug, "jail/program.debug")
    os.symlink(secret, "jail/a/libcuda.so.1")
    os.symlink("../" * 20 + str(secret), "jail/b/libcuda.so.1")
    os.symlink(f"/proc/1/root{secret}", "jail/c/libcuda.so.1")
    watches = [OpenWatch(secret), OpenWatch(debug)]
    target = Target(
        [
            "unshare",
            "--mount",
            *python("""
            import mmap
            os.system('mount -t proc none jail/proc'); os.chroot('jail'); os.chdir('/')
            code = mmap.mmap(os.open('program', os.O_RDONLY), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
            pause(); spin(0.3); pause()
        """),
        ],
        "/a:/b:/c",
    )
    recorder = Recorder("-p", target.pid)
    target.ask()
    recorder.stop()
    assert not any(watch.was_opened() for watch in watches)
    secret.read_bytes()
    assert watches[0].was_opened()


def test_wild_handles_and_endless_names():
    trace = record("""
        import mmap, random
        maze = mmap.mmap(-1, 1 << 22); start = ctypes.addressof(ctypes.c_char.from_buffer(maze))
        random.seed(1)
        maze.write(b''.join(pack('Q', start + 8 * random.randrange(1 << 19)) for _ in range(1 << 18)) + b'a' * (1 << 21))
        for handle in [0, 1, 2**63, 2**64 - 1, 0xffffffffff600000, *range(start, start + 800, 8)]: cu.Launch(handle)
        launch(function('n' * (1 << 20))); launch(function(b'_Z' + b'\\xff\\x1b' * 99))
        cu.MemcpyBatchAsync_v2(0, 0, start, 2**64 - 1, 0, 0, 0, 0); time.sleep(0.3)
    """)
    assert trace.value("SELECT count(*) FROM launches") == 107
    assert trace.path.stat().st_size < 1 << 20
    assert "\x1b" not in trace.stderr + gpbpf("stats", trace.path).stdout


def test_no_memory_and_no_variable_reaches_the_trace():
    trace = record(
        """
        secret = ctypes.create_string_buffer(os.environ['TOKEN'].encode() * 40)
        k = function('k')
        cu.LaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, secret, secret); cu.MemcpyHtoD_v2(1, secret, 500)
        libc = ctypes.CDLL(None)
        for _ in range(100000): libc.snprintf(secret, 0, b'%s', secret)
        os.write(os.pipe()[1], secret); time.sleep(0.05)
        """,
        "-t",
        "cuda,sched,nvtx,nccl,osrt",
        "--sample",
        "999",
        TOKEN="s3cr3t-of-mine",
    )
    assert trace.value("SELECT count(*) FROM samples") > 10
    assert b"s3cr3t" not in trace.path.read_bytes()


@pytest.mark.parametrize("planted", ["t.db", "t.db-journal", "t.db-wal"])
def test_nothing_is_written_through_a_link_that_is_planted_meanwhile(planted):
    Path("victim").write_text("mine")
    target = launcher()
    recorder = Recorder("-p", target.pid, "-o", "t.db")
    for _ in range(60):
        os.symlink("victim", "link")
        os.rename("link", planted)
        target.ask("pace 1000 10")
    recorder.signal(2)
    recorder.process.wait(60)
    assert Path("victim").read_text() == "mine"


def test_debug_strings_that_never_end_are_not_read():
    program = build("stacks.c", "program", "-O2", "-gdwarf-5")
    subprocess.run(["objcopy", "--dump-section", ".debug_line_str=strings", program], check=True)
    Path("strings").write_bytes(b"x" * Path("strings").stat().st_size)
    subprocess.run(["objcopy", "--update-section", ".debug_line_str=strings", program], check=True)
    trace = record([program, "spin", "3", "200"])
    assert trace.rows("SELECT DISTINCT file FROM frames WHERE function = 'recurse'") == [(None,)]
