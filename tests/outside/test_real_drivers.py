"""NVIDIA's own drivers, which with no GPU return 3 from nearly every call."""

import json
import subprocess
from pathlib import Path

import pytest
import scenarios
from harness import FIXTURES, REAL_DRIVERS, Recorder, gpbpf, launcher, record
from toolkit import TOOLKIT, each_driver

NOT_INITIALIZED = 3
each_mode = pytest.mark.parametrize("options", [(), ("--light",)], ids=["timed", "light"])


@each_driver
@each_mode
def test_launch_arguments(driver, options):
    assert not scenarios.check_launch_arguments(driver, NOT_INITIALIZED, *options).warnings()


@each_driver
def test_a_tree_of_forked_workers(driver):
    scenarios.check_forked_tree(driver)


@each_driver
@each_mode
def test_the_target_is_untouched(driver, options):
    scenarios.check_target_is_untouched(driver, *options)


@each_driver
@each_mode
def test_calls_that_succeed(driver, options):
    target = launcher("succeed", driver=driver)
    recorder = Recorder("-p", target.pid, *options)
    target.ask("launch 2 500")
    assert recorder.stop().counts("result") == {0: 1000}


@each_driver
def test_every_timed_export_is_proved(driver):
    checks = json.loads(gpbpf("status", "--libcuda", driver, "-f", "json").stdout)["checks"]
    assert not {"fallback_sites", "unprobed_exports"} & {check["name"] for check in checks}


@each_driver
def test_the_failure_of_every_export_is_recorded(driver):
    listing = subprocess.check_output(
        ["nm", "-D", "--defined-only", driver / "libcuda.so.1"], text=True
    )
    names = [line.split()[2] for line in listing.splitlines() if " T cu" in line]
    # These are no stubs, or start the driver.
    skipped = ("cuInit", "cudbg", "cuEGLApiInit", "cuMemGetAttribute", "cuCheckpoint")
    names = [name[2:] for name in names if not name.startswith(skipped)]
    trace = record(
        f"""
        cu.load()
        for name in {names}:  # each in a child, since some follow a null pointer
            os.waitpid(fork(lambda: say("cu" + name, getattr(cu, name)(*[0] * 16))), 0)
        """,
        driver=driver,
    )
    results = {name: int(code) for name, code in map(str.split, trace.stdout.splitlines())}
    failures = sorted((name, code) for name, code in results.items() if code)
    assert len(failures) > 600
    assert sorted(trace.rows("SELECT api, result FROM errors")) == failures


def test_two_drivers_at_once():
    targets = [launcher(driver=REAL_DRIVERS[version]) for version in ("575", "595")]
    recorder = Recorder("-p", ",".join(str(target.pid) for target in targets))
    for target in targets:
        target.ask("launch 1 10")
    assert recorder.stop().counts("pid") == {target.pid: 10 for target in targets}


@pytest.fixture(scope="module")
def nvcc_program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nvcc")
    (folder / "p.cu").write_text(
        "__global__ void k() {}\nint main() { k<<<1, 1>>>(); return cudaDeviceSynchronize() != 0; }"
    )
    command = [TOOLKIT / "bin/nvcc", "--cudart=static", "-L", TOOLKIT / "lib", "-o", "p", "p.cu"]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "p"


@pytest.mark.parametrize("version", ["590", "595"])
def test_the_failing_init_of_a_static_runtime(nvcc_program, version):
    trace = record([nvcc_program], status=1, driver=REAL_DRIVERS[version], CUDA_VISIBLE_DEVICES="")
    assert ("cuInit", 100) in trace.rows("SELECT api, result FROM errors WHERE NOT routine")
    assert "CUDA_ERROR_NO_DEVICE (100): no CUDA device was found" in trace.stderr
    assert not trace.warnings()


def test_the_demos_kernels_assemble():
    Path("demo.ptx").write_bytes(subprocess.check_output([FIXTURES / "demo", "ptx"]))
    subprocess.run([TOOLKIT / "bin/ptxas", "-arch=sm_90", "demo.ptx"], check=True)
