"""What uprobes/ assumes of the driver agrees with cuda.h."""

import json
import re
import subprocess

import pytest
from harness import ROOT
from toolkit import TOOLKIT

# What a signature's letter may stand for, as "type name".
MEANINGS = {
    "s": r"CUstream \w+",
    "n": r"(size_t|unsigned int) (?i:.*(size|count|width|bytes).*|n|N)",
    "N": r"(size_t|unsigned int) \* pPitch",
    "c": r"(size_t|unsigned int) (Height|count|numOps)",
    "u": r"(unsigned int [fF]lags|int grid_height)",
    "i": r"(CUdevice \w+|int grid_width)",
    "h": r"(CU\w+|void \*) \w+",
    "o": r"(CU\w+|(const )?void \*) \w+",
    "H": r"(CU\w+ \*|void \*\*) \w+",
    "b": r"(const char|size_t|(const )?CU\w+) \* \w+",
}
FIELDS = {
    "cuda_launch_params": (
        "CUDA_LAUNCH_PARAMS",
        "function=function geometry.grid=gridDimX geometry.block=blockDimX"
        " geometry.shared_bytes=sharedMemBytes stream=hStream",
    ),
    "cuda_copy_2d": (
        "CUDA_MEMCPY2D",
        "from.memory.memory_type=srcMemoryType from.memory.host=srcHost from.memory.device=srcDevice"
        " to.memory.memory_type=dstMemoryType to.memory.host=dstHost extent=WidthInBytes",
    ),
    "cuda_copy_3d": (
        "CUDA_MEMCPY3D_PEER",
        "from.memory.memory_type=srcMemoryType to.memory.device=dstDevice extent=WidthInBytes",
    ),
    "cuda_copy_3d_op": ("CUDA_MEMCPY3D_BATCH_OP", "to.type=dst.type extent=extent flags=flags"),
    "cuda_array_2d": ("CUDA_ARRAY_DESCRIPTOR", "format=Format channels=NumChannels"),
    "cuda_array_3d": ("CUDA_ARRAY3D_DESCRIPTOR", "format=Format channels=NumChannels"),
    "cuda_allocation_properties": (
        "CUmemAllocationProp",
        "location_type=location.type location_id=location.id",
    ),
}


def compile_with_header(source, *options):
    command = ["clang", "-fsyntax-only", "-xc", "-", f"-I{ROOT}", f"-I{TOOLKIT}/include", *options]
    return subprocess.check_output(command, input="#include <cuda.h>\n" + source, text=True)


@pytest.fixture(scope="module")
def declarations():
    # With this definition the header declares every version under its own name.
    options = ["-D__CUDA_API_VERSION_INTERNAL", "-Xclang", "-ast-dump=json"]
    return {
        node["name"]: [
            f"{p['type']['qualType']} {p.get('name')}"
            for p in node.get("inner", [])
            if p["kind"] == "ParmVarDecl"
        ]
        for node in json.loads(compile_with_header("", *options))["inner"]
        if node["kind"] == "FunctionDecl"
    }


def table():
    return re.findall(
        r'"(cu\w+)",\s*OP_\w+,\s*"([.a-zA-Z]*)"', (ROOT / "uprobes/table.c").read_text()
    )


def test_each_letter_is_on_an_argument_of_its_kind(declarations):
    wrong, undeclared = [], []
    for name, signature in table():
        if name not in declarations:
            undeclared.append(name)
            continue
        parameters = declarations[name] + ["missing"] * len(signature)
        wrong += [
            (name, letter, parameter)
            for letter, parameter in zip(signature, parameters, strict=False)
            if letter != "." and not re.fullmatch(MEANINGS[letter], parameter)
        ]
    assert wrong == []
    assert undeclared == ["cuProfilerStart", "cuProfilerStop"], "those are in cudaProfiler.h"


def test_no_launch_copy_memset_sync_or_allocation_is_missing(declarations):
    names = {name for name, _ in table()}
    wanted = re.compile(r"cu(Launch|Memcpy|Memset|MemAlloc|MemFree|GraphLaunch|\w+Synchronize)")
    declared = {re.sub("_pt(sz|ds)$", "", name) for name in declarations if wanted.match(name)}
    assert {name for name in declared if not {name, name + "_v2"} & names} == set()


def test_structures():
    checks = ['#include "uprobes/layouts.h"', "#include <stddef.h>"]
    for ours, (theirs, fields) in FIELDS.items():
        for own, their in (pair.split("=") for pair in fields.split()):
            checks.append(
                f'_Static_assert(offsetof(struct {ours}, {own}) == offsetof({theirs}, {their}), "");'
            )
    checks.append(
        '_Static_assert(sizeof(struct cuda_copy_3d_op) == sizeof(CUDA_MEMCPY3D_BATCH_OP), "");'
    )
    checks.append('_Static_assert(offsetof(CUlaunchConfig, hStream) == 32, "");')
    compile_with_header("\n".join(checks))


def test_error_codes():
    declared = re.findall(r"(CUDA_ERROR_\w+)\s*=\s*(\d+)", (TOOLKIT / "include/cuda.h").read_text())
    ours = re.findall(r'(\d+),\s*"(CUDA_ERROR_\w+)"', (ROOT / "uprobes/results.c").read_text())
    assert {(name, code) for code, name in ours} == set(declared)
