"""Runs tests/unit, so that one command reports on all tests."""

import subprocess
from pathlib import Path

import pytest
from harness import GPBPF

UNIT = Path(GPBPF).with_name("unit")
LISTING = subprocess.run([UNIT, "-l"], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("path", [line for line in LISTING.splitlines() if line.startswith("/")])
def test_unit(path):
    subprocess.run([UNIT, "-p", path], check=True)
