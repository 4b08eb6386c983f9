"""Runs `gpbpf serve` and `gpbpf top`, and reads what they say."""

import json
import re
import shlex
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

from harness import (
    GPBPF,
    STANDIN,
    TIMEOUT,
    Process,
    check_clean,
    environment,
    gpbpf,
    read_line,
    wait_until,
)

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Metrics:
    def __init__(self, text):
        self.text, self.time = text, time.monotonic()
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^gpbpf_(\w+)(\{.*\}|) (\S+)$", text, re.M)
        ]

    def select(self, metric, **wanted):
        return [
            (labels, value)
            for name, labels, value in self.samples
            if name == metric and all(labels.get(key) == str(x) for key, x in wanted.items())
        ]

    def __call__(self, metric, **wanted):
        """The sum of the samples that match, of which there must be one or more."""
        found = self.select(metric, **wanted)
        assert found, (metric, wanted)
        return sum(value for _, value in found)

    def pids(self):
        return {int(labels["pid"]) for labels, _ in self.select("process_info")}


class Server(Process):
    def __init__(
        self,
        *options,
        listen=("--listen", 0),
        driver=STANDIN,
        prefix=(),
        program=GPBPF,
        **variables,
    ):
        command = [*prefix, program, "serve", *listen, *options]
        super().__init__(command, environment(driver, **variables), subprocess.PIPE)
        said = read_line(self.process.stderr)
        assert said.startswith("gpbpf: serving"), said + self.process.stderr.read().decode()
        self.url = said.split()[-1]
        self.port = int(re.search(r":(\d+)/", self.url)[1])

    def scrape(self):
        """Gives a page that was made after the call."""
        asked = time.time()
        while True:
            metrics = Metrics(DIRECT.open(self.url, timeout=TIMEOUT).read().decode())
            if metrics("refresh_timestamp_seconds") > asked:
                return metrics
            time.sleep(0.02)

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        said = self.process.communicate(timeout=TIMEOUT)[1].decode()
        check_clean(said)
        assert self.process.returncode == 0, said
        return said


def top_once(*options, **variables):
    result = gpbpf("top", "--once", "-f", "json", *options, env=environment(None, **variables))
    return json.loads(result.stdout)


class Terminal:
    """A command in a tmux of its own."""

    def __init__(self, command, columns=80, rows=24, **variables):
        self.socket = Path(f"tmux{time.monotonic_ns()}").resolve()
        server = ["tmux", "-S", self.socket, "-f", "/dev/null", "-u", "-D"]
        Process(server, environment(None, **variables))
        wait_until(self.socket.exists)
        line = shlex.join(map(str, command)) + '; echo "status $?"; exec cat'
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, line)

    def tmux(self, *arguments):
        command = ["tmux", "-S", self.socket, "-u", *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern):
        """Waits until it does, and gives the screen."""
        deadline = time.monotonic() + TIMEOUT / 4
        while not re.search(pattern, screen := self.screen(), re.M):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)
        return screen
