"""Checks Python frames against the interpreter's own traceback, for any interpreter."""

import json
from pathlib import Path

from harness import record

PROGRAM = """\
import json, traceback
from workload import *

def note():
    say(json.dumps([(f.name, f.filename, f.lineno) for f in traceback.extract_stack()[-2::-1]]))

LAUNCH = cu.load().cuLaunchKernel
handles = iter(range(0x1000, 0x9000, 0x100))

def größe_世界():
    note(); LAUNCH(next(handles))

def generator():
    yield größe_世界()

class Layer:
    def __call__(self, depth):
        if depth:
            return self(depth - 1)
        for _ in range(2):
            pass
{padding}
        return [x for x in generator()]

def sleeps():
    note(); time.sleep({wait_s})

Layer()(30)
in_thread(lambda: sorted([1], key=lambda _: größe_世界()))
join(fork(lambda: Layer()(1)))
for name in "ab":  # each is freed, and the next takes its place
    exec(compile(f"def {{name}}(): größe_世界()\\n{{name}}()", name + ".py", "exec"))
sleeps()
"""


def check_against_traceback(interpreter, wait_s=0.15):
    Path("train_é.py").write_text(PROGRAM.format(padding="\n" * 300, wait_s=wait_s))
    trace = record([interpreter, "-S", Path("train_é.py").resolve()])
    expected = [list(map(tuple, json.loads(line))) for line in trace.stdout.splitlines()]
    stacks = trace.column("SELECT stack_id FROM launches ORDER BY start_ns")
    stacks += trace.column(
        "SELECT stack_id FROM thread_states WHERE reason = 'nanosleep' OR reason LIKE '%select%' ORDER BY end_ns - start_ns DESC LIMIT 1"
    )
    assert len(expected) == 6
    found = [trace.stack(stack, "function, file, line", "kind = 'python'") for stack in stacks]
    assert found == expected, found
    merged = trace.stack(stacks[0])
    assert merged[0] == "cuLaunchKernel"
    assert merged.index("ffi_call") < merged.index("größe_世界")
    assert (
        merged.index("<module>")
        < merged.index("PyEval_EvalCode")
        < merged.index("__libc_start_main")
    )
    assert "[cut off]" not in merged
