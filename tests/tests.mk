# The fixtures, and the targets that use them. Included by the Makefile.

FIXTURES := build/tests
PYTHON ?= /usr/bin/python3
# Where tests/fetch-outside puts NVIDIA's drivers and the other outside tools.
OUTSIDE ?= $(CURDIR)/build/outside
SHAPES := GUARD_FIRST PUSH_FIRST UNPROVABLE
FIXTURE_FLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -g $(WARNINGS)
SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# In a PID namespace of their own, tests can see no other process, and leave none behind.
ISOLATED = OUTSIDE=$(OUTSIDE) PYTHONPATH=$(CURDIR)/tests PYTHONDONTWRITEBYTECODE=1 \
	unshare --pid --fork --kill-child --mount-proc sh -c '"$$@"; exit $$?' sh
PYTEST = $(ISOLATED) $(PYTHON) -m pytest -q -rfER -p no:cacheprovider $(PYTEST_FLAGS)

OUTSIDE_PACKAGES := prometheus chromium chromium-driver python3-selenium git man-db systemd zsh
GUEST_PACKAGES := qemu-system-x86 busybox-static xz-utils
ARM64_PACKAGES := gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-arm busybox-static
LINT_PACKAGES := clang-format clang-tidy shellcheck node-typescript

STANDINS := $(SHAPES:%=$(FIXTURES)/%/libcuda.so.1) $(FIXTURES)/nvml/libnvidia-ml.so.1
WORKLOADS := $(patsubst tests/workloads/%.c,$(FIXTURES)/%,$(wildcard tests/workloads/*.c))
FUZZ_SOURCES := $(filter-out %/main.c,$(wildcard tests/fuzz/*.c))
UNIT_SOURCES := $(wildcard tests/unit/*.c) $(FUZZ_SOURCES)
FUZZ_SECONDS ?= 60

$(FIXTURES)/%/libcuda.so.1: $(addprefix tests/standin/,stubs.S driver.c handles.c standin.h exports.def)
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) -DSHAPE=$* -shared -fPIC -fvisibility=hidden -Wl,-soname,libcuda.so.1 \
		-o $@ $(filter %.c %.S,$^)

$(FIXTURES)/nvml/libnvidia-ml.so.1: tests/standin/nvml.c
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) -shared -fPIC -o $@ $<

$(FIXTURES)/cupti/libcupti.so.13: tests/standin/cupti.c $(FIXTURES)/GUARD_FIRST/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) $(CUDA_HEADERS) -shared -fPIC -o $@ $^

$(WORKLOADS): $(FIXTURES)/%: tests/workloads/%.c tests/workloads/driver_api.h
	@mkdir -p $(@D)
	$(CC) $(FIXTURE_FLAGS) -fomit-frame-pointer -pthread -o $@ $<

$(BUILD)/unit: $(UNIT_SOURCES:%.c=$(BUILD)/%.o) $(MODULES)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_LIBRARIES)

$(BUILD)/tests/fuzz/traces.o: tests/traces/format-1.sql

$(BUILD)/fuzzer: $(patsubst %.c,$(BUILD)/%.o,tests/fuzz/main.c $(FUZZ_SOURCES)) $(MODULES)
	@$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer -o $@ $^ $(LINK_LIBRARIES)

$(BUILD)/bare_probe: $(BUILD)/tests/bench/bare_probe.o $(MODULES)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_LIBRARIES)

$(BUILD)/portable/learn_names: $(BUILD)/tests/gpu/learn_names.o $(MODULES) | portable
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LIBRARIES)

$(BUILD)/portable/census.so: tests/gpu/census.c user/inject/cupti_search.c | portable
	$(CC) $(FIXTURE_FLAGS) -I. $(CUDA_HEADERS) -shared -fPIC -o $@ $^

gpu-kit: $(BUILD)/portable/learn_names $(BUILD)/portable/census.so

.PHONY: run-linters all-packages test-arm64 fuzz soak gpu-kit test-kernels packages fixtures demo test test-sanitized test-outside bench lint
fixtures: $(STANDINS) $(WORKLOADS)

packages:
	@packaging/install-packages

all-packages:
	@packaging/install-packages $(OUTSIDE_PACKAGES) $(GUEST_PACKAGES) $(ARM64_PACKAGES) $(LINT_PACKAGES)

demo: packages
	@$(MAKE) -j$$(nproc) all fixtures
	@tests/demo $(BUILD)/gpbpf $(FIXTURES)

TOPICS ?= *

test: packages
	@$(MAKE) -j$$(nproc) all fixtures $(BUILD)/unit
	GPBPF=$(abspath $(BUILD))/gpbpf $(PYTEST) -m '$(SELECTION)' $(TOPICS:%=tests/e2e/test_%.py)

test-sanitized:
	@$(MAKE) test BUILD=build/sanitized CFLAGS='$(SANITIZERS)' SELECTION='not slow and not timing'

test-outside:
	@packaging/install-packages $(OUTSIDE_PACKAGES)
	tests/fetch-outside $(OUTSIDE)
	@$(MAKE) -j$$(nproc) all fixtures $(FIXTURES)/cupti/libcupti.so.13 gpu-kit
	@$(MAKE) dist
	$(PYTEST) tests/outside

GUEST_PYTEST = PYTHONPATH=$(CURDIR)/tests TEST_SLOWNESS=5 $(PYTHON) -m pytest -q -rfER --color=no \
	-p no:cacheprovider $(PYTEST_FLAGS)
# GUEST_TESTS='-m "not timing and not slow" tests/e2e' takes over half an hour, and the emulator is too
# slow for about ten of those, which expect a rate or a duration.
GUEST_TESTS ?= -m guest tests/guest tests/e2e
GUESTS := guest-6.1 guest-6.12-preempt guest-6.12

test-kernels:
	@packaging/install-packages $(GUEST_PACKAGES)
	@$(MAKE) -j$$(nproc) all fixtures
	for version in 6.1 6.12; do tests/guest/fetch-kernel $$version $(OUTSIDE)/linux-$$version || exit; done
	@$(MAKE) -j$$(nproc) --output-sync $(GUESTS)

.PHONY: $(GUESTS)
guest-6.12-preempt: BOOT_OPTIONS := preempt=full
guest-6.12: GUEST_TESTS = tests/guest/test_probes.py
$(GUESTS): guest-%:
	tests/guest/run $(OUTSIDE)/linux-$(*:%-preempt=%) '$(BOOT_OPTIONS)' '$(GUEST_PYTEST) $(GUEST_TESTS)'

# Each parser for FUZZ_SECONDS, or those in FUZZ. What it finds is left in build/fuzz.
fuzz:
	@packaging/install-packages libclang-rt-dev
	@$(MAKE) -j$$(nproc) build/fuzz/fuzzer build/fuzz/libgpbpf-nvtx.so BUILD=build/fuzz CC=$(CLANG) \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link'
	cd build/fuzz && for name in $(or $(FUZZ),$$(./fuzzer)); do mkdir -p corpus/$$name && \
		G_SLICE=always-malloc FUZZ_TARGET=$$name ./fuzzer -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-close_fd_mask=2 -verbosity=0 -print_final_stats=1 corpus/$$name || exit; done

ARM64 := build/arm64
ARM64_STANDINS := $(ARM64)/tests/GUARD_FIRST/libcuda.so.1 $(ARM64)/tests/GUARD_ON_ZERO/libcuda.so.1
ARM64_FLAGS_GUARD_ON_ZERO := -mbranch-protection=standard

$(ARM64_STANDINS): $(ARM64)/tests/%/libcuda.so.1: $(addprefix tests/standin/,stubs.c driver.c handles.c standin.h exports.def)
	@mkdir -p $(@D)
	aarch64-linux-gnu-gcc $(FIXTURE_FLAGS) -D$* $(ARM64_FLAGS_$*) -shared -fPIC -fvisibility=hidden \
		-Wl,-soname,libcuda.so.1 -o $@ $(filter %.c,$^)

test-arm64:
	@packaging/install-packages $(ARM64_PACKAGES)
	tests/arm64/fetch $(OUTSIDE)/arm64
	@$(MAKE) $(ARM64_STANDINS)
	@$(MAKE) -j$$(nproc) portable BUILD=$(ARM64) CC=aarch64-linux-gnu-gcc SYSROOT=$(OUTSIDE)/arm64
	tests/arm64/run $(OUTSIDE)/arm64 $(ARM64)

bench: all fixtures $(BUILD)/bare_probe
	packaging/install-packages bpftrace linux-perf
	tests/fetch-outside $(OUTSIDE) drivers
	$(ISOLATED) $(PYTHON) tests/bench/run.py $(BENCH)

soak: all fixtures
	$(ISOLATED) $(PYTHON) tests/bench/soak.py $(SOAK_MINUTES)

C_FILES = $(shell find bpf tests uprobes user vmlinux -name '*.[ch]')
SCRIPTS = $(shell grep -rlI '^\#!/bin/sh' .ci bpf packaging tests)

lint: $(GENERATED)
	@packaging/install-packages $(LINT_PACKAGES)
	tests/fetch-outside $(OUTSIDE)
	@$(MAKE) run-linters

# Apart, so that make looks for CUPTI's headers after they have been fetched.
run-linters:
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter-out bpf/%,$(filter %.c,$(C_FILES))) | \
		xargs -P $$(nproc) -I FILE clang-tidy --quiet FILE -- $(SOURCE_FLAGS) $(CUDA_HEADERS) -fno-caret-diagnostics
	clang-tidy --quiet bpf/gpbpf.bpf.c -- $(BPF_FLAGS) -fno-caret-diagnostics
	shellcheck $(SCRIPTS) packaging/completions/gpbpf.bash
	tsc --noEmit --strict --noUnusedLocals --allowJs --checkJs --target es2019 user/exports/*.js
	$(OUTSIDE)/venv/bin/ruff check --no-cache tests
	$(OUTSIDE)/venv/bin/ruff format --no-cache --check tests

-include $(UNIT_SOURCES:%.c=$(BUILD)/%.d)
