# Each fuzz_NAME.c is a target, with its seeds in corpus/NAME. It is linked with driver.c and the
# objects of the other tests, or for the soak with libFuzzer and objects that report coverage.

FUZZ_SEED ?= 1
FUZZ_RUNS ?= 2000
SOAK_FUZZ_RUNS ?= 1000000
SOAK_FUZZ_SECONDS ?= 60

FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(filter tests/fuzz/fuzz_%,$(FUZZ_SOURCES)))
FUZZ_ENVIRONMENT = G_SLICE=always-malloc GCE_METADATA_HOST=127.0.0.1:1

build/asan/obj/tests/fuzz/fuzz_grpc.o build/asan/obj/tests/fuzz/fuzz_protobuf.o \
    tidy-tests/fuzz/fuzz_grpc.c tidy-tests/fuzz/fuzz_protobuf.c: $(MESSAGES).h

build/asan/fuzz_%: $(addprefix build/asan/obj/tests/fuzz/,fuzz_%.o support.o driver.o) \
    build/asan/libgcsfuse.a
	$(call show,LD,$@)$(CC) -pthread $(SANITIZERS) -o $@ $^ $(LIBS)

build/fuzz/obj/%.o: %.c build/config.mk $(MESSAGES).h
	@mkdir -p $(@D)
	$(call show,FUZZ,$<)clang $(BASE_FLAGS) -w $(SANITIZERS) -fsanitize=fuzzer-no-link \
	    -MMD -MP -c -o $@ $<

build/fuzz/libgcsfuse.a: $(LIBRARY_SOURCES:%.c=build/fuzz/obj/%.o)
	$(call show,AR,$@)rm -f $@ && $(AR) qcs $@ $^

build/fuzz/fuzz_%: $(addprefix build/fuzz/obj/tests/fuzz/,fuzz_%.o support.o) \
    build/fuzz/libgcsfuse.a
	$(call show,LD,$@)clang -pthread $(SANITIZERS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

.SECONDARY: $(FUZZ_SOURCES:%.c=build/asan/obj/%.o) $(FUZZ_SOURCES:%.c=build/fuzz/obj/%.o)
-include $(wildcard $(FUZZ_SOURCES:%.c=build/asan/obj/%.d) \
    $(patsubst %.c,build/fuzz/obj/%.d,$(SOURCES) $(FUZZ_SOURCES)))

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%) $(FUZZ_NAMES:%=soak-fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: build/asan/fuzz_%
	@output=$$($(FUZZ_ENVIRONMENT) $< $(FUZZ_SEED) $(FUZZ_RUNS) $<.input \
	    tests/fuzz/corpus/$*/* 2>&1) || { printf '%s\n' "$$output" \
	    'To repeat: make $@ FUZZ_SEED=$(FUZZ_SEED) FUZZ_RUNS=$(FUZZ_RUNS); see $<.input'; exit 1; }
	@echo 'fuzz_$*: its seeds and $(FUZZ_RUNS) mutations pass'

# What libFuzzer finds worth keeping goes to the first folder, and a failing input beside it.
$(FUZZ_NAMES:%=soak-fuzz-%): soak-fuzz-%: build/fuzz/fuzz_%
	@mkdir -p $<.corpus
	@$(FUZZ_ENVIRONMENT) $< -seed=$(FUZZ_SEED) -runs=$(SOAK_FUZZ_RUNS) -timeout=20 -max_len=4096 \
	    -max_total_time=$(SOAK_FUZZ_SECONDS) -artifact_prefix=$<. $<.corpus tests/fuzz/corpus/$* \
	    2>$<.log || { grep -v '^#[0-9]' $<.log; echo '$@ failed with FUZZ_SEED=$(FUZZ_SEED)'; exit 1; }
	@echo "fuzz_$*: $$(tail -n 1 $<.log)"
