"""gpbpf as people get it: from the package, from the tarball, and from a clone."""

import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from harness import FIXTURES, OUTSIDE, ROOT, STANDIN, Trace, environment, python
from live import Server, Terminal

DIST = ROOT / "build/dist"
COMMANDS = ["record", "stats", "explain", "diff", "export", "top", "serve", "status"]
JOB = python(
    "cu.Init(0); use_device(); launch(function('_Z4stepv'), 3); cu.CtxSynchronize(); say(os.environ['NVTX_INJECTION64_PATH'])"
)


def run(*command, **options):
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_installation(prefix, enter=()):
    gpbpf = [*enter, prefix / "bin/gpbpf"]
    env = environment(f"{STANDIN}:{FIXTURES}/cupti")
    assert re.fullmatch(r"gpbpf \d+\.\d+\.\d+\n", run(*gpbpf, "--version"))
    shim = run(*gpbpf, "record", "-o", "t.db", "--gpu-times", "--nvtx-shim", "--", *JOB, env=env)
    assert shim == f"{prefix}/lib/gpbpf/libgpbpf-nvtx.so\n"
    assert Trace("t.db").counts("name", "gpu_work") == {"_Z4stepv": 3}
    assert "step()" in run(*gpbpf, "stats", "t.db")
    run(*gpbpf, "export", "-o", "t.html", "t.db")
    for command in COMMANDS:
        page = run(*enter, "man", "-M", prefix / "share/man", f"gpbpf-{command}")
        assert "EXAMPLES" in page and "--help" in page


@pytest.fixture
def unpacked():
    (path,) = DIST.glob("*.tar.gz")
    with tarfile.open(path) as archive:
        archive.extractall()
    return Path(path.name.removesuffix(".tar.gz")).resolve()


def test_the_debian_package():
    (package,) = DIST.glob("*.deb")
    # Each command gets the same private view of the folders that dpkg changes.
    Path("enter").write_text("""
        for folder in usr var; do
            mkdir -p changes/$folder work/$folder
            mount -t overlay -o lowerdir=/$folder,upperdir=changes/$folder,workdir=work/$folder none /$folder || exit
        done
        exec "$@"
    """)
    enter = ["unshare", "--mount", "sh", "enter"]
    run(*enter, "dpkg", "--no-triggers", "--install", package)
    check_installation(Path("/usr"), enter)
    assert "libbpf" in run("dpkg-deb", "--field", package, "Depends")
    assert run(*enter, "sh", "-c", "systemd-analyze verify gpbpf-serve.service 2>&1") == ""
    run(*enter, "dpkg", "--no-triggers", "--purge", "gpbpf")
    assert not run(
        *enter, "find", "/usr/bin", "/usr/lib", "/usr/share", "-maxdepth", 3, "-name", "*gpbpf*"
    )


def test_the_tarball(unpacked):
    check_installation(unpacked)
    server = Server(program=unpacked / "bin/gpbpf")
    assert server.scrape()("processes") == 0
    server.stop()
    terminal = Terminal([unpacked / "bin/gpbpf", "top"])
    terminal.shows("No process uses CUDA")


def test_the_tarball_needs_only_the_glibc_of_rhel_9(unpacked):
    for file in (unpacked / "bin/gpbpf", *unpacked.glob("lib/gpbpf/*.so")):
        listing = run("objdump", "-p", file)
        assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 34
        assert set(re.findall(r"NEEDED +(\S+)", listing)) <= {
            "libc.so.6",
            "libm.so.6",
            "ld-linux-x86-64.so.2",
        }
    (old,) = OUTSIDE.glob("glibc-2.34/*/sysroot/lib64")
    loader = [old / "ld-linux-x86-64.so.2", "--library-path", old]
    assert "version 2.34" in run(*loader, old / "libc.so.6")
    run(
        *loader,
        unpacked / "bin/gpbpf",
        "record",
        "-o",
        "t.db",
        "--",
        *python("launch(function('k'), 2)"),
        env=environment(),
    )
    assert Trace("t.db").counts("kernel") == {"k": 2}
    run(*loader, unpacked / "bin/gpbpf", "explain", "t.db")


def test_make_install_from_a_clone():
    shutil.copytree(ROOT, "origin", symlinks=True, ignore=shutil.ignore_patterns(".git", "build"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", "-C", "origin", *command)
    run("git", "clone", Path("origin").resolve().as_uri(), "clone")
    prefix = Path("a prefix").resolve()
    make = ["make", "-C", "clone", "-j2", "CFLAGS=-O0", f"OUTSIDE={OUTSIDE}", f"PREFIX={prefix}"]
    run(*make, "install", env={**environment(None), "MAKEFLAGS": ""})
    shutil.rmtree("clone/build")
    check_installation(prefix)
    run(*make, "uninstall")
    assert not [path for path in prefix.rglob("*") if path.is_file()]


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(shell, unpacked):
    Path(".zshrc").write_text(
        f"fpath=({unpacked}/share/zsh/site-functions $fpath); autoload compinit; compinit -u; PS1='ready '"
    )
    Path("bashrc").write_text(f". {unpacked}/share/bash-completion/completions/gpbpf; PS1='ready '")
    command = ["zsh"] if shell == "zsh" else ["bash", "--rcfile", "bashrc"]
    terminal = Terminal(
        ["env", f"HOME={Path.cwd()}", f"PATH={unpacked}/bin:/usr/bin:/bin", *command]
    )
    terminal.shows("^ready")
    for typed, whole in (
        ("gpbpf rec", "gpbpf record"),
        ("gpbpf record --gpu", "gpbpf record --gpu-times"),
        ("gpbpf stats -r launch_s", "gpbpf stats -r launch_sum"),
        ("gpbpf export -f perf", "gpbpf export -f perfetto"),
        ("gpbpf explain bashr", "gpbpf explain bashrc"),
    ):
        terminal.press("C-u", typed, "Tab")
        terminal.shows(f"^ready {whole}$")
