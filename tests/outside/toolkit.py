"""Where tests/fetch-outside has put NVIDIA's packages."""

import pytest
from harness import OUTSIDE, REAL_DRIVERS

(SITE_PACKAGES,) = OUTSIDE.glob("venv/lib/python3*/site-packages")
TOOLKIT = SITE_PACKAGES / "nvidia/cu13"
PYTORCH_PYTHON = OUTSIDE / "pytorch/bin/python"

each_driver = pytest.mark.parametrize("driver", REAL_DRIVERS.values(), ids=REAL_DRIVERS.keys())
