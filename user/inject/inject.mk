# The opt-in libraries. Included by the Makefile.

# Where cupti.h and cuda.h are. Without them, libgpbpf-cupti.so is left out.
CUDA_INCLUDE ?= $(dir $(firstword $(wildcard $(addsuffix /cupti.h, \
	$(OUTSIDE)/venv/lib/python3*/site-packages/nvidia/cu13/include \
	$(CUDA_HOME)/include /usr/local/cuda/include /usr/local/cuda/extras/CUPTI/include)))) \
	$(wildcard /usr/local/cuda/include/)
CUDA_HEADERS = $(CUDA_INCLUDE:%=-isystem %)
# Headers from before CUDA 12 lack this type.
HAS_CUPTI := $(shell echo 'CUpti_ActivityKernel9 record;' | \
	$(CC) $(CUDA_HEADERS) -include cupti.h -fsyntax-only -xc - 2>/dev/null && echo yes)

# They run inside other people's programs, so they take no sanitizer and need only libc.
INJECT = $(CC) -std=gnu11 -D_GNU_SOURCE -I. $(WARNINGS) $(HARDENING) $(CPPFLAGS) -O2 -g -shared -fPIC \
	-fvisibility=hidden -Wl,-z,relro,-z,now,-z,nodelete -o $@ $(filter %.c,$^)
OPT_IN_LIBRARIES = $(BUILD)/libgpbpf-nvtx.so $(if $(HAS_CUPTI),$(BUILD)/libgpbpf-cupti.so)

$(BUILD)/libgpbpf-nvtx.so: user/inject/nvtx.c $(wildcard user/inject/*.h)
	@mkdir -p $(@D)
	$(INJECT)

$(BUILD)/libgpbpf-cupti.so: $(addprefix user/inject/,cupti.c cupti_search.c gpu_batch.c) $(wildcard user/inject/*.h)
	@mkdir -p $(@D)
	$(INJECT) $(CUDA_HEADERS)

all: $(OPT_IN_LIBRARIES)
portable: $(OPT_IN_LIBRARIES:$(BUILD)/%=$(BUILD)/portable/%)

$(BUILD)/portable/libgpbpf-%.so: $(BUILD)/libgpbpf-%.so
	@install -D -s --strip-program=$$($(CC) -print-prog-name=strip) $< $@
