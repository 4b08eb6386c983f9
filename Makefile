# README.md lists the targets.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CLANG ?= clang
BPFTOOL ?= $(shell packaging/find-bpftool)
MAKEFLAGS += --no-builtin-rules --no-print-directory

# For a cross build: the target's libraries, as tests/arm64/fetch unpacks them.
ifdef SYSROOT
override CC += --sysroot=$(SYSROOT)
PKG_CONFIG = PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(shell $(CC) -print-multiarch)/pkgconfig pkg-config
endif
PKG_CONFIG ?= pkg-config

LIBRARIES := glib-2.0 libbpf libelf libdw sqlite3 capstone jansson zlib libprotobuf-c ncursesw libmicrohttpd
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
# Expanded late, so that `make demo` can install pkg-config first.
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DGPBPF_VERSION='"$(VERSION)"' -I. -isystem $(BUILD) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(LIBRARIES)))
LINK_LIBRARIES = $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm
STATIC_LIBRARIES = -Wl,-Bstatic,--start-group -liberty \
	-lmicrohttpd $(filter-out -lm -lpthread -ldl, \
	$(shell $(PKG_CONFIG) --static --libs $(filter-out libmicrohttpd,$(LIBRARIES)))) \
	-Wl,--end-group,-Bdynamic -lm $(NO_TLS)
# `serve` speaks no TLS, and GnuTLS cannot be linked statically. Its start and end need only return.
NO_TLS = $(shell nm --quiet -u $$($(CC) -print-file-name=libmicrohttpd.a) | \
	sed -n 's/.* U \(gnutls_.*\)/-Wl,--defsym=\1=http__no_tls/p' | sort -u)
HARDENING := -fstack-protector-strong
PROCESSOR = $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
BPF_FLAGS = -g -O2 -target bpf -mcpu=v3 -I. -D__$(PROCESSOR)__ \
	-idirafter $(SYSROOT)/usr/include -idirafter $(SYSROOT)/usr/include/$(shell $(CC) -print-multiarch)

SOURCES := $(filter-out user/inject/%,$(wildcard uprobes/*.c user/*.c user/*/*.c))
PROTOCOLS := $(patsubst %.proto,$(BUILD)/%.pb-c.c,$(wildcard user/*/*.proto))
GENERATED := $(BUILD)/gpbpf.skel.h $(BUILD)/syscall_names.h $(PROTOCOLS)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(PROTOCOLS:.c=.o)
MODULES := $(filter-out $(BUILD)/user/main.o,$(OBJECTS))

.PHONY: all portable clean
.DELETE_ON_ERROR:
all: $(BUILD)/gpbpf

$(BUILD)/gpbpf: $(OBJECTS)
	@echo LINK $@
	@$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LINK_LIBRARIES)

portable: $(BUILD)/portable/gpbpf

$(BUILD)/portable/gpbpf: $(OBJECTS)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,-z,relro,-z,now -o $@ $^ $(STATIC_LIBRARIES)

$(BUILD)/%.o: %.c $(GENERATED)
	@mkdir -p $(@D)
	@echo CC $<
	@$(CC) $(SOURCE_FLAGS) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/user/store/rows.o: user/store/schema.sql
$(BUILD)/user/store/ring.o: $(wildcard user/store/ring_*.sql)
$(BUILD)/user/exports/flame_graph.o: user/exports/flame_graph.js
$(BUILD)/user/exports/html.o: user/exports/page.css
$(BUILD)/user/exports/nsys.o: $(wildcard user/exports/*.sql)

$(PROTOCOLS): $(BUILD)/%.pb-c.c: %.proto
	@mkdir -p $(@D)
	protoc-c --c_out=$(BUILD) $<

$(PROTOCOLS:.c=.o): %.o: %.c
	@$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/syscall_names.h:
	@mkdir -p $(@D)
	echo '#include <sys/syscall.h>' | $(CC) -dM -E - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' > $@

$(BUILD)/gpbpf.bpf.o: $(wildcard bpf/* vmlinux/*)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) $(WARNINGS) -c -o $@.full bpf/gpbpf.bpf.c
	bpf/check-tail-calls $@.full
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gpbpf.skel.h: $(BUILD)/gpbpf.bpf.o
	$(BPFTOOL) gen skeleton $< name gpbpf > $@

clean:
	rm -rf $(BUILD)

include tests/tests.mk
include user/inject/inject.mk
include packaging/packaging.mk

-include $(OBJECTS:.o=.d)
