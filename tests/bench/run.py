"""make bench [BENCH="launch flood ..."]: prints each figure beside its target. Run it alone."""

import os
import sys
import tempfile

import budget_cost
import host_cost
import launch_cost
import reading_cost
import recorder_cost
import scale
from harness import Process

PARTS = {
    "launch": launch_cost.measure,
    "links": launch_cost.measure_links,
    "flood": recorder_cost.measure_flood,
    "latency": recorder_cost.measure_latency,
    "budget": budget_cost.measure_budget,
    "bursts": budget_cost.measure_bursts,
    "serve": budget_cost.measure_server,
    "scale": scale.measure,
    "python": host_cost.measure_python,
    "switches": host_cost.measure_switches,
    "stacks": host_cost.measure_stacks,
    "reading": reading_cost.measure,
}

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for part in sys.argv[1:] or PARTS:
        print(f"\n== {part}", flush=True)
        PARTS[part]()
        while Process.started:
            with Process.started.pop() as process:
                process.kill()
