# Installing, and what is made for others to install.

# mount(8) looks for helpers in /sbin alone, so every system-wide prefix puts them there.
helperdir ?= $(if $(filter /usr /usr/local,$(prefix)),,$(prefix))/sbin
unitdir ?= $(prefix)/lib/systemd/system
scriptdir ?= $(prefix)/libexec/gcsfuse-c
exampledir ?= $(datarootdir)/doc/gcsfuse-c/examples
COMPLETION = $(datarootdir)/bash-completion/completions/gcsfuse
MAN_PAGES = $(notdir $(wildcard man/*.[1-8]))
man_path = $(mandir)/man$(subst .,,$(suffix $(1)))/$(1)
EXAMPLES = $(wildcard contrib/*.mount contrib/*.automount contrib/*.yaml) contrib/fstab
UNITS = gcsfuse@.service gcsfuse-shutdown.service
SCRIPTS = after-install stop-mounts
SHUTDOWN_LINK = $(unitdir)/remote-fs.target.wants/gcsfuse-shutdown.service

# $(call install_with_paths,MODE,FILE,DIR)
install_with_paths = sed 's|/usr/bin/gcsfuse|$(bindir)/gcsfuse|; s|/usr/libexec/gcsfuse-c|$(scriptdir)|' \
    $(2) | install -D -m $(1) /dev/stdin '$(DESTDIR)$(3)/$(notdir $(2))'

.PHONY: install uninstall deb image dist-binary check-install check-distributions
install: all
	install -D -m 755 build/gcsfuse '$(DESTDIR)$(bindir)/gcsfuse'
	install -D -m 755 build/mount.fuse.gcsfuse '$(DESTDIR)$(helperdir)/mount.gcsfuse'
	ln -sf mount.gcsfuse '$(DESTDIR)$(helperdir)/mount.fuse.gcsfuse'
	$(foreach page,$(MAN_PAGES),\
	    install -D -m 644 man/$(page) '$(DESTDIR)$(call man_path,$(page))' &&) true
	$(foreach unit,$(UNITS),$(call install_with_paths,644,contrib/$(unit),$(unitdir)) &&) true
	$(foreach name,$(SCRIPTS),$(call install_with_paths,755,packaging/$(name),$(scriptdir)) &&) true
	install -d '$(DESTDIR)$(dir $(SHUTDOWN_LINK))'
	ln -sf ../gcsfuse-shutdown.service '$(DESTDIR)$(SHUTDOWN_LINK)'
	$(foreach file,$(wildcard contrib/*.bash),install -D -m 644 $(file) '$(DESTDIR)$(COMPLETION)')
	install -D -m 644 -t '$(DESTDIR)$(exampledir)' $(EXAMPLES)

uninstall:
	rm -f $(patsubst %,'$(DESTDIR)%',$(bindir)/gcsfuse $(helperdir)/mount.gcsfuse \
	    $(helperdir)/mount.fuse.gcsfuse $(UNITS:%=$(unitdir)/%) $(SHUTDOWN_LINK) \
	    $(SCRIPTS:%=$(scriptdir)/%) $(COMPLETION) \
	    $(foreach page,$(MAN_PAGES),$(call man_path,$(page))) \
	    $(addprefix $(exampledir)/,$(notdir $(EXAMPLES))))

deb:
	@$(INSTALL_DEPS) build deb
	@packaging/build-deb

image:
	@$(INSTALL_DEPS) build
	@$(MAKE) build/gcsfuse
	@packaging/build-image build/gcsfuse build/gcsfuse-c-image.tar $(SIDECAR_MOUNTER)

# Roots of other Debian releases are kept here from run to run.
export ROOTS ?= $(CURDIR)/build/roots
OLDEST = bullseye
NEWEST = trixie

dist-binary:
	@$(INSTALL_DEPS) trial
	packaging/in-root $(OLDEST) 'build archive' packaging/build-archive
	@mkdir -p build && rm -f build/gcsfuse-c-*-linux-*.tar.gz
	@cp -v $(ROOTS)/$(OLDEST)/src/build/gcsfuse-c-*-linux-*.tar.gz build

check-install: deb
	@$(INSTALL_DEPS) emulator test trial
	PYTEST_ARGS='$(PYTEST_ARGS)' packaging/try-install build/gcsfuse-c_*.deb

MOUNT_TESTS = sh -c 'make && $(PYTHON) -m pytest -n 4 -k "not promtool" "$$@"' sh \
    $(or $(PYTEST_ARGS),tests/mount)
check-distributions: dist-binary
	@$(INSTALL_DEPS) build emulator test archive
	packaging/try-archive build/gcsfuse-c-*-linux-*.tar.gz $(OLDEST) bookworm $(NEWEST)
	LEND_PYTHON=1 packaging/in-root $(OLDEST) 'build mounts' $(MOUNT_TESTS)
	LEND_PYTHON=1 packaging/in-root $(NEWEST) 'build mounts' $(MOUNT_TESTS)
