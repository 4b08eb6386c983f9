"""Kernels get their own names, or none."""

import pytest
from harness import attach, record

NAMES = [f"_Z6kernelILi{n}EEvPf" for n in range(6)] + [f"triton_poi_fused_{n}" for n in range(6)]


def launched(trace):
    """By grid_x, which the workloads use to say which kernel they mean."""
    return trace.rows("SELECT DISTINCT grid_x, kernel, name_source FROM launches ORDER BY 1")


LAUNCH_ALL = """
    for number, handle in handles.items():
        cu.LaunchKernel(handle, number, 1, 1, 1, 1, 1, 0, 0, 0, 0)
    pause()
"""


def test_lookups_name_both_types_of_handle():
    trace = record("""
        launch(function("by_module"), 1)
        library_kernel = kernel("by_library")
        launch(library_kernel, 2)
        launch(out(cu.KernelGetFunction, library_kernel), 4)
    """)
    assert trace.counts("kernel") == {"by_module": 1, "by_library": 6}
    assert trace.counts("name_source") == {"lookup": 7}


@pytest.mark.parametrize("layout", range(12))
def test_a_late_attach_names_handles_by_vote(layout):
    code = f"""
    handles = {{}}
    for number, name in enumerate({NAMES}):
        make = kernel if number % 2 else function
        make(f"never_launched_{{number}}")
        handles[number] = make(name)
        if number % 3 == 0:
            handles[number + 100] = make(name + "_twin")
    pause()
    """
    found = launched(attach(code + LAUNCH_ALL, STANDIN_LAYOUT=layout))
    expected = {n: name for n, name in enumerate(NAMES)}
    expected |= {n + 100: NAMES[n] + "_twin" for n in range(0, 12, 3)}
    assert found == [(number, name, "voted") for number, name in sorted(expected.items())]


@pytest.mark.parametrize("layout", range(20, 26))
@pytest.mark.parametrize("make", ["function", "kernel"])
def test_lookups_settle_what_a_vote_cannot(layout, make):
    code = f"""
    handles = {{n: {make}(f"old_{{n}}") for n in range(4)}}
    pause()
    for n in range(int(os.environ["LOOKUPS"])):
        {make}(f"new_{{n}}")
    """
    settings = {"STANDIN_LAYOUT": layout, "STANDIN_AMBIGUOUS": 1}
    unsure = attach(code + LAUNCH_ALL, LOOKUPS=0, **settings)
    assert launched(unsure) == [(n, None, None) for n in range(4)]
    assert "unnamed 0x" in unsure.report("launch_sum")[0]["Name"]
    sure = attach(code + LAUNCH_ALL, LOOKUPS=3, **settings)
    assert launched(sure) == [(n, f"old_{n}", "learned") for n in range(4)]


@pytest.mark.parametrize(("name", "expected"), [("_Z3addPf", "_Z3addPf"), ("add", None)])
def test_a_lone_kernel_is_named_only_by_a_cpp_name(name, expected):
    trace = attach(f"f = function('{name}'); pause(); launch(f); pause()")
    assert trace.counts("kernel") == {expected: 1}


@pytest.mark.parametrize("layout", range(8))
def test_a_lone_kernel_does_not_get_a_neighbours_name(layout):
    code = (
        "function('_Z1aPf'); f = function('add'); function('_Z1bPf'); pause(); launch(f); pause()"
    )
    assert attach(code, STANDIN_LAYOUT=layout).counts("kernel") == {None: 1}


@pytest.mark.parametrize("ending", ["cu.ModuleUnload(m)", "cu.DevicePrimaryCtxReset_v2(0)"])
def test_a_handle_loses_its_name_with_its_module_or_context(ending):
    trace = record(f"""
        use_device()
        m = module()
        f = function("old", m)
        launch(f)
        {ending}
        launch(f, 2)
    """)
    assert trace.counts("kernel") == {"old": 1, None: 2}


@pytest.mark.parametrize("wait", [0, 0.5])
def test_a_reused_handle_never_has_the_other_kernels_name(wait):
    trace = attach(f"""
        m = module()
        old = [function(f"old_{{n}}", m) for n in range(3)]
        pause()
        for f in old:
            launch(f, stream=0x100)
        time.sleep({wait})
        cu.ModuleUnload(m)
        new = [function(f"new_{{n}}") for n in range(3)]
        assert new == old
        for f in new:
            launch(f, stream=0x200)
        pause()
    """)
    names = trace.column("SELECT kernel FROM launches ORDER BY call_id")
    assert names[3:] == ["new_0", "new_1", "new_2"]
    for number, name in enumerate(names[:3]):
        assert name == f"old_{number}" or (name is None and not wait)


@pytest.mark.parametrize("run", [record, attach])
def test_long_names_survive(run):
    code = """
        handles = [function(letter * size) for letter, size in zip("abcd", (511, 512, 4096, 16384))]
        {0}
        for f in handles:
            launch(f)
        {0}
    """
    trace = run(code.format("pause()" if run is attach else ""))
    assert trace.counts("kernel").keys() == {"a" * 511, "b" * 512, "c" * 4096, "d" * 16384}


def test_demangled_and_short_forms():
    forms = {
        "_ZN2at6native6kernelILi4EfEEviT0_": (
            "void at::native::kernel<4, float>(int, float)",
            "kernel",
        ),
        "_ZN12_GLOBAL__N_14fillEPf": ("(anonymous namespace)::fill(float*)", "fill"),
        "_Z5applyIZ4mainEUlfE_EvT_": (
            "void apply<main::{lambda(float)#1}>(main::{lambda(float)#1})",
            "apply",
        ),
        "triton_kernel": ("triton_kernel", "triton_kernel"),
    }
    trace = record(f"for name in {list(forms)}: launch(function(name))")
    assert {
        k: tuple(v) for k, *v in trace.rows("SELECT kernel, demangled, short_name FROM launches")
    } == forms


def test_a_forked_child_has_its_parents_names():
    trace = record("f = function('k'); join(fork(lambda: join(fork(lambda: launch(f)))))")
    assert trace.counts("kernel") == {"k": 1}


@pytest.mark.parametrize("pattern", ["^_Z4gemm", r"gemm\(float"])
@pytest.mark.parametrize("run", [record, attach])
def test_kernel_filter_keeps_matches_and_unnamed_launches(run, pattern):
    code = """
        gemm, relu = function("_Z4gemmPf"), function("_Z4reluPf")
        {0}
        for _ in range(20):
            launch(gemm, 1); launch(relu, 2); launch(0x1000, 3)
            time.sleep(0.01)
        cu.CtxSynchronize()
        {0}
    """
    trace = run(code.format("pause()" if run is attach else ""), "--kernel", pattern)
    assert trace.counts("kernel") == {"_Z4gemmPf": 20, None: 60}
    assert trace.counts("api", "calls")["cuCtxSynchronize"] == 1
    assert trace.value("SELECT count FROM diagnostics WHERE code = 'filtered'") == 40
    assert "relu" not in trace.stderr.split("Top kernels")[1]
