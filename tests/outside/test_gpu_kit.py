"""All of tests/gpu that can run with no GPU, and the portable program that it uses."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, Target
from toolkit import PYTORCH_PYTHON

KIT = ROOT / "build/portable"


@pytest.mark.parametrize("name", ["gpbpf", "libgpbpf-cupti.so", "libgpbpf-nvtx.so"])
def test_the_portable_files_need_only_glibc_2_34(name):
    headers = subprocess.check_output(["objdump", "-p", KIT / name], text=True)
    assert set(re.findall(r"NEEDED +(\S+)", headers)) <= {
        "libc.so.6",
        "libm.so.6",
        "ld-linux-x86-64.so.2",
    }
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))) <= 34


def rehearse(*prefix):
    subprocess.run(
        [*prefix, sys.executable, ROOT / "tests/gpu/run.py", "out", "--rehearse"], check=False
    )
    answers = json.loads(Path("out/answers.json").read_text())
    assert answers.pop("on") == "the stand-in driver"
    return answers, [answer["passed"] for answer in answers.values()]


def test_a_rehearsal_answers_each_question_and_keeps_traces():
    answers, verdicts = rehearse()
    assert verdicts == [True, True, True, True, None, None], answers
    assert answers["calls_in_a_step"]["detail"] == {"cuLaunchKernel": 4}
    assert {path.name for path in Path("out").glob("*.db")} == {"whole.db", "late.db", "loaders.db"}


def test_without_bpf_it_goes_on_and_answers_from_inside():
    answers, verdicts = rehearse("setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin")
    assert verdicts == [False, False, True, True, None, None], answers


def test_the_pytorch_workloads_run_on_the_cpu():
    job = Target([PYTORCH_PYTHON, ROOT / "tests/gpu/job.py", "cpu"], None)
    for name in ("elementwise", "gemm", "convolution", "attention", "triton"):
        assert json.loads(job.ask(f"run {name} 1"))["seconds"] > 0
    assert json.loads(job.ask("profile gemm 1"))["kernels"] == 0
    assert job.ask("loaders") == "null"
