# Installing, and the packages. Included by the Makefile.

PREFIX ?= /usr/local
# The folder whose program and libraries are installed.
PROGRAMS ?= $(BUILD)
TO = $(DESTDIR)$(PREFIX)
DIST := $(BUILD)/dist
TARBALL = gpbpf-$(VERSION)-linux-$(PROCESSOR)

.PHONY: install uninstall dist

$(BUILD)/man/gpbpf.1: $(BUILD)/gpbpf packaging/make-manuals
	packaging/make-manuals $< $(@D)

install: all $(BUILD)/man/gpbpf.1
	install -D -t '$(TO)/bin' $(PROGRAMS)/gpbpf
	install -D -m 644 -t '$(TO)/lib/gpbpf' $(OPT_IN_LIBRARIES:$(BUILD)/%=$(PROGRAMS)/%)
	install -t '$(TO)/lib/gpbpf' packaging/fleet/slurm-hook
	install -D -m 644 -t '$(TO)/share/man/man1' $(BUILD)/man/*.1
	install -D -m 644 packaging/completions/gpbpf.bash '$(TO)/share/bash-completion/completions/gpbpf'
	install -D -m 644 -t '$(TO)/share/zsh/site-functions' packaging/completions/_gpbpf
	install -D -m 644 -t '$(TO)/share/doc/gpbpf' README.md CHANGELOG.md
	install -D -m 644 -t '$(TO)/share/doc/gpbpf/docs' docs/*
	install -D -m 644 -t '$(TO)/share/gpbpf' $(addprefix packaging/fleet/,alerts.yml dashboard.json daemonset.yaml)
	sed 's|/usr/bin/gpbpf|$(PREFIX)/bin/gpbpf|' packaging/fleet/gpbpf-serve.service | \
		install -D -m 644 /dev/stdin '$(TO)/lib/systemd/system/gpbpf-serve.service'

uninstall:
	cd '$(TO)' && rm -rf bin/gpbpf lib/gpbpf lib/systemd/system/gpbpf-serve.service share/doc/gpbpf share/gpbpf \
		share/man/man1/gpbpf.1 share/man/man1/gpbpf-*.1 share/bash-completion/completions/gpbpf \
		share/zsh/site-functions/_gpbpf

dist: all portable
	$(if $(HAS_CUPTI),,$(error A package needs CUPTI's headers: give their folder as CUDA_INCLUDE))
	rm -rf $(DIST)
	@$(MAKE) -s install DESTDIR=$(DIST)/deb PREFIX=/usr
	packaging/make-deb $(DIST)/deb $(VERSION) $(DIST)
	@$(MAKE) -s install DESTDIR= TO=$(DIST)/$(TARBALL) PREFIX=/usr/local PROGRAMS=$(BUILD)/portable
	tar -C $(DIST) --owner=0 --group=0 -czf $(DIST)/$(TARBALL).tar.gz $(TARBALL)
	rm -rf $(DIST)/deb $(DIST)/$(TARBALL)
