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

STANDINS := $(SHAPES:%=$(FIXTURES)/%/libcuda.so.1) $(FIXTURES)/nvml/libnvidia-ml.so.1
WORKLOADS := $(patsubst tests/workloads/%.c,$(FIXTURES)/%,$(wildcard tests/workloads/*.c))
UNIT_SOURCES := $(wildcard tests/unit/*.c)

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

$(BUILD)/bare_probe: $(BUILD)/tests/bench/bare_probe.o $(MODULES)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LINK_LIBRARIES)

$(BUILD)/portable/learn_names: $(BUILD)/tests/gpu/learn_names.o $(MODULES) | portable
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(STATIC_LIBRARIES)

$(BUILD)/portable/census.so: tests/gpu/census.c user/inject/cupti_search.c | portable
	$(CC) $(FIXTURE_FLAGS) -I. $(CUDA_HEADERS) -shared -fPIC -o $@ $^

gpu-kit: $(BUILD)/portable/learn_names $(BUILD)/portable/census.so

.PHONY: gpu-kit test-kernels packages fixtures demo test test-sanitized test-outside bench lint
fixtures: $(STANDINS) $(WORKLOADS)

packages:
	@packaging/install-packages

demo: packages
	@$(MAKE) -j$$(nproc) all fixtures
	@tests/demo $(BUILD)/gpbpf $(FIXTURES)

test: packages
	@$(MAKE) -j$$(nproc) all fixtures $(BUILD)/unit
	GPBPF=$(abspath $(BUILD))/gpbpf $(PYTEST) tests/e2e

test-sanitized:
	@$(MAKE) test BUILD=build/sanitized CFLAGS='$(SANITIZERS)'

test-outside:
	@packaging/install-packages chromium chromium-driver python3-selenium
	tests/fetch-outside $(OUTSIDE)
	@$(MAKE) -j$$(nproc) all fixtures $(FIXTURES)/cupti/libcupti.so.13 gpu-kit
	$(PYTEST) tests/outside

GUEST_PYTEST = PYTHONPATH=$(CURDIR)/tests TEST_TIMEOUT=300 $(PYTHON) -m pytest -q --color=no -p no:cacheprovider

GUESTS := guest-6.1 guest-6.12
BOOT_OPTIONS_6.12 := preempt=full

test-kernels:
	@packaging/install-packages qemu-system-x86 busybox-static xz-utils
	@$(MAKE) -j$$(nproc) all fixtures
	@$(MAKE) -j$$(nproc) --output-sync $(GUESTS)

.PHONY: $(GUESTS)
$(GUESTS): guest-%:
	tests/guest/fetch-kernel $* $(OUTSIDE)/linux-$*
	tests/guest/run $(OUTSIDE)/linux-$* '$(BOOT_OPTIONS_$*)' '$(GUEST_PYTEST) tests/guest'

bench: all fixtures $(BUILD)/bare_probe
	packaging/install-packages bpftrace linux-perf
	tests/fetch-outside $(OUTSIDE) drivers
	$(ISOLATED) $(PYTHON) tests/bench/run.py $(BENCH)

C_FILES = $(shell find bpf tests uprobes user vmlinux -name '*.[ch]')
SCRIPTS = $(shell grep -rlI '^\#!/bin/sh' .ci bpf packaging tests)

lint: $(GENERATED)
	clang-format --dry-run -Werror $(C_FILES)
	printf '%s\n' $(filter-out bpf/%,$(filter %.c,$(C_FILES))) | \
		xargs -P $$(nproc) -I FILE clang-tidy --quiet FILE -- $(SOURCE_FLAGS) $(CUDA_HEADERS) -fno-caret-diagnostics
	clang-tidy --quiet bpf/gpbpf.bpf.c -- $(BPF_FLAGS) -fno-caret-diagnostics
	shellcheck $(SCRIPTS)
	tsc --noEmit --strict --noUnusedLocals --allowJs --checkJs --target es2019 user/exports/*.js
	$(OUTSIDE)/venv/bin/ruff check --no-cache tests
	$(OUTSIDE)/venv/bin/ruff format --no-cache --check tests

-include $(UNIT_SOURCES:%.c=$(BUILD)/%.d)
