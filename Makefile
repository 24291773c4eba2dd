# make                 build/gcsfuse and its mount helper, optimised and hardened
# make install         honours ./configure --prefix and DESTDIR
# make deb             build/gcsfuse-c_VERSION_ARCH.deb
# make image           build/gcsfuse-c-image.tar, an OCI image
# make dist-binary     build/gcsfuse-c-VERSION-linux-ARCH.tar.gz, relocatable; needs root
# make check-install   the package under systemd, and `make install`, in a clean root; needs root
# make check-distributions   builds and mount tests on Debian 11 and 13, and the archive; needs root
# make demo            mount the emulator, read from it and write to it
# make check           unit tests, then real mounts under ASan and UBSan
# make unit            only the unit tests; `make unit-log` runs tests/unit/test_log.c
# make fuzz            only the parsers, on mutated input; `make fuzz-json` runs one
# make soak            the long tests, one after another; `make soak-model` runs one
# make lint, format    check or rewrite the style
# make bench           ours against gcsfuse and rclone; takes BENCH_ARGS
# make bench-epochs    only the disk cache's workloads
# make check-gcs       mount tests on the real bucket BUCKET=NAME, under a new prefix
# make check-clients   gcsfuse, rclone and Google's Python client against the emulator
# make check-spark     Spark's batch and streaming jobs on mounts
# make check-sharing   Delta Lake, SQLite and filelock on three mounts at once
# make check-s3        mount tests, real tools and Spark on MinIO and SeaweedFS

PYTHON = /usr/bin/python3
PEERS ?= build/peers
GOOGLE_CLIENT ?= build/google-client
SPARK ?= build/spark
PROGRAMS ?= build/programs
S3_SERVERS ?= build/s3-servers
INSTALL_DEPS = packaging/install-deps

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
MAKEFLAGS += --no-builtin-rules --no-print-directory
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif
ifneq ($(filter clean distclean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

# V=1 shows whole commands.
show = $(if $(filter 1,$(V)),,@printf '  %-5s %s\n' $(1) $(2);)

# Configuration

# These goals must start on a machine where configure would fail. Those that compile install
# what is missing and then run make again.
UNCONFIGURED_GOALS = deb image dist-binary check-install check-distributions \
    check-spark check-sharing check-s3 \
    demo check bench bench-epochs check-clients check-gcs lint format deps configure clean distclean
ifneq ($(filter-out $(UNCONFIGURED_GOALS),$(or $(MAKECMDGOALS),all)),)
include build/config.mk
endif

configure: configure.ac
	@command -v autoconf >/dev/null || \
	    { echo 'autoconf is missing; on Debian: apt-get install autoconf' >&2; exit 1; }
	$(call show,GEN,$@)autoconf --force && rm -rf autom4te.cache configure~

build/config.mk: configure
	@mkdir -p build
	$(call show,GEN,$@)cd build && ../configure --quiet $(CONFIGURE_ARGS)

# Compiling

SOURCES := $(sort $(shell find src -name '*.c'))
MESSAGES = build/generated/storage.pb-c
LIBRARY_SOURCES := $(filter-out src/main.c src/cli/mount_helper_main.c,$(SOURCES)) $(MESSAGES).c
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))

BASE_FLAGS = -std=gnu11 -pthread -Isrc -isystem build/generated -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
    -DFUSE_USE_VERSION=314 -DGCSFUSE_VERSION='"$(VERSION)"' -DGCSFUSE_BINDIR='"$(bindir)"' \
    $(patsubst -I%,-isystem %,$(LIBRARY_CFLAGS))
WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wstrict-prototypes \
    -Wmissing-prototypes -Wvla -Wno-unused-parameter -Wno-missing-field-initializers
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection \
    $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
LINK_HARDENING = -pie -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed
SANITIZERS = -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
CHECK_CFLAGS = $(shell $(PKG_CONFIG) --cflags check)
CHECK_LIBS = $(shell $(PKG_CONFIG) --libs check)

.PHONY: all
all: build/gcsfuse build/mount.fuse.gcsfuse

$(MESSAGES).c $(MESSAGES).h &: src/store/gcs/grpc/storage.proto
	@mkdir -p $(@D)
	$(call show,GEN,$(MESSAGES).c)$(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

# To the compiler and the linter it is a system header, which dependency files leave out.
MESSAGE_USERS := $(filter src/store/gcs/% tests/unit/test_rapid%,$(SOURCES) $(UNIT_SOURCES))
$(MESSAGE_USERS:%.c=build/obj/%.o) $(MESSAGE_USERS:%.c=build/asan/obj/%.o) \
    $(MESSAGE_USERS:%=tidy-%): $(MESSAGES).h

# WERROR is set by `make check` alone: a newer compiler's warning must not stop a packager.
build/obj/%.o: %.c build/config.mk Makefile
	@mkdir -p $(@D)
	$(call show,CC,$<)$(CC) $(BASE_FLAGS) $(WARNINGS) $(WERROR) $(HARDENING) $(CPPFLAGS) \
	    $(CFLAGS) -MMD -MP -c -o $@ $<

build/asan/obj/%.o: %.c build/config.mk Makefile
	@mkdir -p $(@D)
	$(call show,ASAN,$<)$(CC) $(BASE_FLAGS) $(WARNINGS) -Werror $(SANITIZERS) -MMD -MP -c -o $@ $<

build/asan/obj/tests/%.o: tests/%.c build/config.mk Makefile
	@mkdir -p $(@D)
	$(call show,ASAN,$<)$(CC) $(BASE_FLAGS) $(CHECK_CFLAGS) -Wall $(SANITIZERS) -MMD -MP -c -o $@ $<

# The folders are prerequisites so that a deleted source leaves the archive.
build/libgcsfuse.a: $(LIBRARY_SOURCES:%.c=build/obj/%.o)
build/asan/libgcsfuse.a: $(LIBRARY_SOURCES:%.c=build/asan/obj/%.o)
build/libgcsfuse.a build/asan/libgcsfuse.a: $(shell find src -type d)
	$(call show,AR,$@)rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

build/gcsfuse: build/obj/src/main.o build/libgcsfuse.a
build/mount.fuse.gcsfuse: build/obj/src/cli/mount_helper_main.o build/libgcsfuse.a
build/gcsfuse build/mount.fuse.gcsfuse:
	$(call show,LD,$@)$(CC) -pthread $(CFLAGS) $(LINK_HARDENING) $(LDFLAGS) -o $@ $^ $(LIBS)

build/asan/gcsfuse: build/asan/obj/src/main.o build/asan/libgcsfuse.a
build/asan/mount.fuse.gcsfuse: build/asan/obj/src/cli/mount_helper_main.o build/asan/libgcsfuse.a
build/asan/gcsfuse build/asan/mount.fuse.gcsfuse:
	$(call show,LD,$@)$(CC) -pthread $(SANITIZERS) -o $@ $^ $(LIBS)

build/asan/test_%: build/asan/obj/tests/unit/test_%.o $(UNIT_SUPPORT:%.c=build/asan/obj/%.o) \
    build/asan/libgcsfuse.a
	$(call show,LD,$@)$(CC) -pthread $(SANITIZERS) -o $@ $^ $(LIBS) $(CHECK_LIBS)

# Only `make soak-load` uses it, so it is compiled in one go.
build/tsan/gcsfuse: src/main.c tests/mount/many_cores.c $(LIBRARY_SOURCES) \
    $(shell find src -name '*.h') build/config.mk
	@mkdir -p $(@D)
	$(call show,TSAN,$@)$(CC) $(BASE_FLAGS) -O1 -g -fsanitize=thread -o $@ $(filter %.c,$^) $(LIBS)

.SECONDARY: $(patsubst %.c,build/asan/obj/%.o,$(UNIT_SOURCES) $(UNIT_SUPPORT))

-include $(wildcard $(SOURCES:%.c=build/obj/%.d) \
    $(patsubst %.c,build/asan/obj/%.d,$(SOURCES) $(UNIT_SOURCES) $(UNIT_SUPPORT)))

include packaging/rules.mk

.PHONY: deps clean distclean
deps:
	@$(INSTALL_DEPS) build

clean:
	rm -rf $(filter-out build/config.mk build/peers build/google-client build/spark \
	    build/programs build/s3-servers build/roots,$(wildcard build/*))

distclean:
	rm -rf build configure config.log config.status autom4te.cache

# Running

export PYTHONPYCACHEPREFIX = $(CURDIR)/build/pycache
UNIT_RUNS := $(UNIT_SOURCES:tests/unit/test_%.c=unit-%)

.PHONY: demo check unit $(UNIT_RUNS) bench bench-epochs check-clients check-gcs
demo:
	@$(INSTALL_DEPS) build emulator
	@$(MAKE) build/gcsfuse
	@GCSFUSE=$(CURDIR)/build/gcsfuse tests/demo

check:
	@$(INSTALL_DEPS) build emulator test
	@packaging/fetch-promtool build/promtool
	@$(MAKE) WERROR=-Werror all build/asan/gcsfuse build/asan/mount.fuse.gcsfuse unit fuzz
	GCSFUSE=$(CURDIR)/build/asan/gcsfuse GCSFUSE_RELEASE=$(CURDIR)/build/gcsfuse \
	    $(PYTHON) -m pytest -n 6 tests/model tests/bench/tests tests/mount tests/emulator/tests $(PYTEST_ARGS)

check-gcs:
	$(if $(BUCKET),,$(error name a bucket: make check-gcs BUCKET=NAME))
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/gcsfuse
	GCSFUSE=$(CURDIR)/build/gcsfuse GCSFUSE_RELEASE=$(CURDIR)/build/gcsfuse PYTHONPATH=tests \
	    $(PYTHON) -m pytest --noconftest -p gcs.plugin --timeout=600 --bucket='$(BUCKET)' \
	    --endpoint='$(ENDPOINT)' tests/mount $(PYTEST_ARGS)

unit: $(UNIT_RUNS)
# ASan prints that notice for any program with coroutines, even one that tells it of every switch.
$(UNIT_RUNS): unit-%: build/asan/test_%
	@output=$$(G_SLICE=always-malloc G_DEBUG=fatal-warnings $< 2>&1); status=$$?; \
	    printf '%s\n' "$$output" | grep -v "fully support makecontext"; exit $$status

# Any target called soak-NAME is part of the soak.
SOAKS := $(shell sed -n 's/^\(soak-[a-z-]*\):.*/\1/p' Makefile)

.PHONY: soak $(SOAKS)
soak:
	@status=0; for target in $(SOAKS); do $(MAKE) $$target || status=1; done; exit $$status

# A run that has begun is finished. docs/testing.md has the variables of the other soaks.
MODEL_SECONDS ?= 7200
FAULTS_SECONDS ?= 1800
MISHAPS_SECONDS ?= 1800
MODEL_RUN = tests/model/run $(MODEL_ARGS)

soak-model:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/gcsfuse
	GCSFUSE=$(CURDIR)/build/gcsfuse $(MODEL_RUN) --operations 1000000 --seconds $(MODEL_SECONDS)

SOAK_PYTEST = SOAK=1 GCSFUSE=$(CURDIR)/build/asan/gcsfuse $(PYTHON) -m pytest -rP
soak-nth-request:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/asan/gcsfuse
	$(SOAK_PYTEST) tests/mount/test_nth_request.py $(PYTEST_ARGS)

soak-kinds:
	EVERY_KIND=1 $(MAKE) check

soak-limits:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/gcsfuse build/asan/gcsfuse
	GCSFUSE_RELEASE=$(CURDIR)/build/gcsfuse $(SOAK_PYTEST) $(PYTEST_ARGS) \
	    $(patsubst %,tests/mount/test_%.py,crowd_memory fairness sparse_and_scattered streaming roles)

soak-stalls:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/asan/gcsfuse
	$(SOAK_PYTEST) tests/mount/test_stalls.py $(PYTEST_ARGS)

soak-crashes:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/asan/gcsfuse
	$(SOAK_PYTEST) tests/mount/test_crashes.py $(PYTEST_ARGS)

soak-locks:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/asan/gcsfuse
	$(SOAK_PYTEST) tests/mount/test_lock_histories.py $(PYTEST_ARGS)

soak-random-faults:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/asan/gcsfuse
	GCSFUSE=$(CURDIR)/build/asan/gcsfuse $(MODEL_RUN) --faults --operations 50000 \
	    --seconds $(FAULTS_SECONDS)
	GCSFUSE=$(CURDIR)/build/asan/gcsfuse $(MODEL_RUN) --setup flat+write-back+outage
	GCSFUSE=$(CURDIR)/build/asan/gcsfuse $(MODEL_RUN) --setup rapid+outage

soak-mishaps:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/asan/gcsfuse
	GCSFUSE=$(CURDIR)/build/asan/gcsfuse $(MODEL_RUN) --mishaps --operations 50000 \
	    --seconds $(MISHAPS_SECONDS)

include tests/fuzz/rules.mk

soak-fuzz:
	@$(INSTALL_DEPS) build fuzz
	@$(MAKE) $(FUZZ_NAMES:%=build/fuzz/fuzz_%)
	@status=0; for name in $(FUZZ_NAMES); do $(MAKE) $@-$$name || status=1; done; exit $$status

LOAD = LOAD_PROCESSES=256 LOAD_SECONDS=600 LOAD_OPEN_FILES=10000 LOAD_RSYNC_FILES=100000 \
    LOAD_SCATTERED_MIB=256 LOAD_MIXES=20
# Sanitizers cannot see into the allocator that GLib has for slices.
LOAD_TESTS = env G_SLICE=always-malloc LOAD_SEED=$$(shuf -i 1-999999 -n 1) $(LOAD) $(LOAD_ARGS) \
    GCSFUSE_RELEASE=$(CURDIR)/build/gcsfuse $(PYTHON) -m pytest -rA tests/mount/test_load.py
# A limit of 64 MiB pays for one transfer thread, and 160 for four.
soak-load:
	@$(INSTALL_DEPS) build emulator test
	@$(MAKE) build/gcsfuse build/asan/gcsfuse build/tsan/gcsfuse
	GCSFUSE=$(CURDIR)/build/asan/gcsfuse $(LOAD_TESTS)
	GCSFUSE=$(CURDIR)/build/tsan/gcsfuse LOAD_MEMORY_LIMIT=160 $(LOAD_TESTS) -k sanitized

# gcsfuse dials the cloud metadata address, so the peers get a network with only loopback.
LOOPBACK_ONLY = unshare --net $(if $(filter 0,$(shell id -u)),,--map-root-user --mount) \
    sh -c 'ip link set lo up && exec "$$@"' sh

$(PEERS)/bin/gcsfuse:
	@command -v micromamba >/dev/null || { echo 'micromamba is missing; install it, or set' \
	    'PEERS to a folder that holds bin/gcsfuse and bin/rclone' >&2; exit 1; }
	micromamba create -y -q -p $(abspath $(PEERS)) -c conda-forge gcsfuse rclone

$(PROGRAMS)/bin/python:
	@command -v micromamba >/dev/null || { echo 'micromamba is missing; install it, or set' \
	    'PROGRAMS to a conda environment with the packages that docs/performance.md names' >&2; exit 1; }
	micromamba create -y -q -p $(abspath $(PROGRAMS)) -c conda-forge python-duckdb pyarrow \
	    safetensors 'zarr>=3' pandas scipy deltalake filelock boto3

# The runner confines itself to loopback, unless it is given a real bucket.
bench-epochs: ONLY_WORKLOADS = --workloads second-epoch,read-filling
bench: $(SPARK)/bin/python $(PROGRAMS)/bin/python
bench bench-epochs: $(PEERS)/bin/gcsfuse
	@$(INSTALL_DEPS) build emulator bench s3
	@$(MAKE) build/gcsfuse
	@PEERS=$(abspath $(PEERS)) SPARK=$(abspath $(SPARK)) PROGRAMS=$(abspath $(PROGRAMS)) \
	    tests/bench/run $(ONLY_WORKLOADS) $(BENCH_ARGS)

$(GOOGLE_CLIENT)/bin/python:
	@command -v micromamba >/dev/null || { echo 'micromamba is missing; install it, or set' \
	    'GOOGLE_CLIENT to a Python environment with google-cloud-storage and pytest' >&2; exit 1; }
	micromamba create -y -q -p $(abspath $(GOOGLE_CLIENT)) -c conda-forge google-cloud-storage=3.13 \
	    grpcio grpcio-status proto-plus grpc-google-iam-v1 multidict pytest pytest-timeout

GOOGLE_TESTS = tests/clients/test_google_python.py
check-clients: $(PEERS)/bin/gcsfuse $(GOOGLE_CLIENT)/bin/python $(PROGRAMS)/bin/python
	@$(INSTALL_DEPS) build emulator test bench
	@$(MAKE) build/gcsfuse
	@PEERS=$(abspath $(PEERS)) PROGRAMS=$(abspath $(PROGRAMS)) $(LOOPBACK_ONLY) \
	    $(PYTHON) -m pytest tests/clients --ignore $(GOOGLE_TESTS) $(PYTEST_ARGS)
	@$(LOOPBACK_ONLY) $(GOOGLE_CLIENT)/bin/python -m pytest $(GOOGLE_TESTS) $(PYTEST_ARGS)

$(SPARK)/bin/python:
	@command -v micromamba >/dev/null || { echo 'micromamba is missing; install it, or set' \
	    'SPARK to a conda environment with pyspark and openjdk 17' >&2; exit 1; }
	micromamba create -y -q -p $(abspath $(SPARK)) -c conda-forge pyspark openjdk=17

.PHONY: check-spark
check-spark: $(SPARK)/bin/python
	@$(INSTALL_DEPS) build emulator test bench
	@$(MAKE) build/gcsfuse
	@SPARK=$(abspath $(SPARK)) GCSFUSE=$(CURDIR)/build/gcsfuse $(LOOPBACK_ONLY) \
	    $(PYTHON) -m pytest tests/spark $(PYTEST_ARGS)

.PHONY: check-sharing
check-sharing: $(PROGRAMS)/bin/python
	@$(INSTALL_DEPS) build emulator test bench
	@$(MAKE) build/gcsfuse
	@PROGRAMS=$(abspath $(PROGRAMS)) GCSFUSE=$(CURDIR)/build/gcsfuse $(LOOPBACK_ONLY) \
	    $(PYTHON) -m pytest -n 3 tests/sharing $(PYTEST_ARGS)

$(S3_SERVERS)/bin/minio:
	@command -v micromamba >/dev/null || { echo 'micromamba is missing; install it, or set' \
	    'S3_SERVERS to a folder that holds bin/minio and bin/weed' >&2; exit 1; }
	micromamba create -y -q -p $(abspath $(S3_SERVERS)) -c conda-forge minio-server seaweedfs

.PHONY: check-s3
check-s3: $(S3_SERVERS)/bin/minio $(PEERS)/bin/gcsfuse $(SPARK)/bin/python
	@$(INSTALL_DEPS) build emulator test bench s3
	@$(MAKE) build/gcsfuse
	@for server in minio seaweedfs; do S3_SERVERS=$(abspath $(S3_SERVERS)) PYTHONPATH=tests \
	    PEERS=$(abspath $(PEERS)) SPARK=$(abspath $(SPARK)) GCSFUSE=$(CURDIR)/build/gcsfuse \
	    $(LOOPBACK_ONLY) $(PYTHON) -m pytest --noconftest -p s3.plugin --server=$$server \
	    tests/mount tests/s3 tests/spark $(PYTEST_ARGS) || exit; done

# Style

C_FILES = $(sort $(shell find src tests -name '*.[ch]'))
PYTHON_SCRIPTS = $(shell grep -rlx --exclude='*.*' '.!/usr/bin/python3' tests)
PYTHON_FILES = $(sort $(shell find tests -name '*.py')) $(PYTHON_SCRIPTS)
PYTHON_MODULES = $(shell find tests/emulator tests/gcs tests/harness tests/bench tests/spark tests/s3 \
    -name '*.py' -not -path 'tests/*/tests/*' -not -name 'test_*' -not -name conftest.py)
TIDY_RUNS := $(addprefix tidy-,$(SOURCES) $(UNIT_SOURCES) $(UNIT_SUPPORT) $(FUZZ_SOURCES))

.PHONY: lint lint-format lint-includes lint-yields lint-python format $(TIDY_RUNS)
lint:
	@$(INSTALL_DEPS) build emulator test lint
	@$(MAKE) --keep-going --output-sync lint-format lint-includes lint-yields lint-python $(TIDY_RUNS)

lint-format:
	$(call show,STYLE,C)clang-format --dry-run --Werror $(C_FILES)

lint-includes:
	$(call show,ORDER,src)tests/check-includes

lint-yields: $(MESSAGES).h
	$(call show,YIELD,src)tests/check-yields $(SOURCES) -- $(BASE_FLAGS)

# Scripts go to mypy one at a time because several are called `run`.
lint-python:
	$(call show,STYLE,Python)$(PYTHON) -m flake8 --config tests/setup.cfg $(PYTHON_FILES)
	$(call show,TYPES,Python)for files in '$(PYTHON_MODULES)' $(PYTHON_SCRIPTS); do \
	    $(PYTHON) -m mypy --config-file tests/setup.cfg $$files || exit; done

$(TIDY_RUNS): tidy-%:
	$(call show,TIDY,$*)clang-tidy --quiet $* -- $(BASE_FLAGS) -fno-caret-diagnostics

format:
	@$(INSTALL_DEPS) lint
	$(call show,STYLE,C)clang-format -i $(C_FILES)
