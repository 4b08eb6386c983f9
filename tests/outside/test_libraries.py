"""NVTX, NCCL, CPython and PyTorch, as their makers ship them."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import python_stacks
from harness import GPBPF, OUTSIDE, ROOT, STANDIN, attach, build, record
from toolkit import PYTORCH_PYTHON, SITE_PACKAGES, TOOLKIT

SHIM = Path(GPBPF).with_name("libgpbpf-nvtx.so")
(NCCL,) = OUTSIDE.glob("pytorch/lib/python3*/site-packages/nvidia/nccl")
RANGES = (
    "SELECT name, domain, style, end_ns NOT NULL FROM ranges WHERE kind = 'nvtx' ORDER BY start_ns"
)
COMMON = [
    ("outer", None, "PushPop", 1),
    ("wide é世😀", None, "PushPop", 1),
    ("started", None, "StartEnd", 1),
    ("attributes", None, "Mark", 1),
]
LAST = ("never ends", None, "PushPop", 0)
LINKED = ("-DLINKED", "-L", TOOLKIT / "lib", "-l:libnvtx3interop.so.1")


def nvtx_program(*options):
    return build("nvtx.c", "nvtx", "-O2", "-I", TOOLKIT / "include", *options)


@pytest.mark.parametrize("options", [("-O0",), LINKED], ids=["symbols", "linked"])
def test_nvtx_through_symbols(options):
    trace = record([nvtx_program(*options)], driver=TOOLKIT / "lib")
    assert trace.rows(RANGES) == [*COMMON, (None, None, "PushPop", 1), LAST]


@pytest.mark.parametrize("options", [(), ("-O0",), LINKED], ids=["inlined", "symbols", "linked"])
def test_the_shim_sees_each_range_once_with_domains_and_registered_strings(options):
    trace = record([nvtx_program(*options)], "--nvtx-shim", driver=TOOLKIT / "lib")
    assert trace.rows(RANGES) == [*COMMON, ("registered", "solver", "PushPop", 1), LAST]


def test_the_shim_serves_pythons_nvtx_after_a_late_attach_with_no_thread():
    trace = attach(
        f"""
        sys.path.append("{SITE_PACKAGES}")
        import nvtx
        @nvtx.annotate("step", domain="train")
        def step():
            first, second = nvtx.start_range("first"), nvtx.start_range("second")
            nvtx.end_range(first); nvtx.mark("here", domain="train"); nvtx.end_range(second)
        step(); pause(); step(); pause(len(os.listdir("/proc/self/task")))
        """,
        "--nvtx-shim",
        NVTX_INJECTION64_PATH=SHIM,
    )
    assert trace.rows(RANGES) == [
        ("step", "train", "PushPop", 1),
        ("first", None, "StartEnd", 1),
        ("second", None, "StartEnd", 1),
        ("here", "train", "Mark", 1),
    ]
    assert trace.column("SELECT name FROM ranges ORDER BY end_ns") == [
        "first",
        "here",
        "second",
        "step",
    ]
    assert trace.stdout == "1"


def test_nccls_table_agrees_with_its_header():
    header = " ".join((NCCL / "include/nccl.h").read_text().split())
    rows = re.findall(
        r'"(nccl\w+)",\s*OP_NCCL,\s*"([.a-z]*)"', (ROOT / "uprobes/library_table.c").read_text()
    )
    meanings = {"n": "size_t", "u": "ncclDataType_t", "h": "ncclComm_t", ".": ""}
    assert len(rows) == 18
    for name, signature in rows:
        parameters = re.search(rf"ncclResult_t {name}\((.*?)\);", header)[1].split(", ")
        assert all(
            parameters[i].startswith(meanings[letter]) for i, letter in enumerate(signature)
        ), name


def test_nccl_calls_have_bytes_communicator_and_rank():
    # With no GPU there is no communicator. In this forgery each int is its own index.
    trace = attach(
        f"""
        nccl = ctypes.CDLL("{NCCL}/lib/libnccl.so.2")
        communicator = (ctypes.c_int * (4 * MIB))(*range(4 * MIB))
        address = ctypes.addressof(communicator)
        def call(name, *arguments):
            os.waitpid(fork(lambda: getattr(nccl, name)(*map(word, arguments))), 0)
        pause()
        call("ncclAllReduce", 0, 0, 1000, 7, 0, address, 0)
        call("ncclReduce", 0, 0, 10, 8, 0, 0, address, 0)
        call("ncclBcast", 0, 5, 9, 0, address, 0)
        call("ncclSend", 0, 3, 1, 0, 0, 0)
        pause(address)
        """
    )
    listing = subprocess.check_output(
        ["objdump", "-d", "--disassemble=pncclCommUserRank", NCCL / "lib/libnccl.so.2"], text=True
    )
    (offset,) = re.findall(r"mov +(0x\w{4,})\(%r\d+\),%e", listing)
    rank, address = int(offset, 16) // 4, int(trace.stdout)
    assert trace.rows(
        "SELECT name, bytes, communicator, rank FROM ranges WHERE kind = 'nccl' AND start_ns = end_ns ORDER BY start_ns"
    ) == [
        ("ncclAllReduce", 4000, address, rank),
        ("ncclReduce", 80, address, rank),
        ("ncclBroadcast", 10, address, rank),
        ("ncclSend", 3, 0, None),
    ]
    assert "unprobed_functions" not in trace.warnings()


@pytest.mark.parametrize("version", ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.14t"])
def test_python_frames_agree_with_the_traceback(version):
    python_stacks.check_against_traceback(OUTSIDE / f"python-{version}/bin/python")


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.13"])
def test_python_as_a_shared_library(version):
    prefix = OUTSIDE / f"python-{version}"
    Path("main.c").write_text(
        "int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }"
    )
    (program := prefix / "bin/python-shared").unlink(missing_ok=True)
    subprocess.run(
        [
            "cc",
            "main.c",
            "-o",
            program,
            f"-L{prefix}/lib",
            f"-lpython{version}",
            f"-Wl,-rpath,{prefix}/lib",
        ],
        check=True,
    )
    python_stacks.check_against_traceback(program)


def test_pytorch_has_whole_stacks_and_nvtx_ranges():
    Path("train.py").write_text("""\
import json, time, traceback, torch
from workload import cu
class Launches(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()
    @staticmethod
    def backward(context, gradient):
        print(json.dumps([(f.name, f.lineno) for f in traceback.extract_stack()][::-1])); cu.load().cuLaunchKernel(1)
        return gradient
model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.ReLU())
time.sleep(1)
torch.cuda.nvtx.range_push("step")
Launches.apply(model(torch.ones(4, 512))).sum().backward()
torch.cuda.nvtx.range_pop()
""")
    # NVIDIA's runtime refuses the stand-in, so PyTorch computes on the CPU.
    trace = record([PYTORCH_PYTHON, "train.py"], driver=STANDIN)
    stack = trace.value("SELECT stack_id FROM launches")
    assert trace.stack(stack, "function, line", "kind = 'python'") == list(
        map(tuple, json.loads(trace.stdout))
    )
    names = trace.stack(stack)
    engine = next(i for i, name in enumerate(names) if "autograd::Engine::execute" in (name or ""))
    assert names.index("apply") < engine < names.index("_engine_run_backward")
    assert names[-1] == "_start"
    assert trace.rows(RANGES) == [("step", None, "PushPop", 1)]
    cut_off = trace.value(
        "SELECT count(*) FROM samples JOIN frames USING (stack_id) WHERE function = '[cut off]'"
    )
    assert cut_off < 0.15 * trace.value("SELECT count(*) FROM samples")
