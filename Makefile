# PGXS build. Out of tree: make -f /path/to/Makefile, from an empty directory.
# Packagers and CI add compiler flags through COPT, such as COPT=-Werror.

PG_CONFIG ?= pg_config
SOURCE_DIR := $(patsubst %/,%,$(dir $(firstword $(MAKEFILE_LIST))))
ifneq ($(SOURCE_DIR),.)
VPATH = $(SOURCE_DIR)
endif
sources = $(patsubst $(SOURCE_DIR)/%,%,$(sort $(wildcard $(addprefix $(SOURCE_DIR)/,$(1)))))

EXTENSION = outbox_cdc
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(SOURCE_DIR)/$(EXTENSION).control)
DATA = $(call sources,sql/$(EXTENSION)--*.sql)

MODULE_big = outbox_cdc
OBJS = $(patsubst %.c,%.o,$(filter-out src/publisher/%,$(call sources,src/*.c src/*/*.c src/*/*/*.c)))
PG_CPPFLAGS = -I$(SOURCE_DIR)/src -DOUTBOX_CDC_VERSION='"$(EXTVERSION)"'

# Zstandard compresses the spool. glibc before 2.34 has timer_create() in librt.
SHLIB_LINK = -lzstd -lrt

# Hide our symbols from other extensions, as PGXS does by itself from PostgreSQL 16 on.
PG_CFLAGS = -fvisibility=hidden -MMD -MP
ifneq ($(filter 15%,$(word 2,$(shell $(PG_CONFIG) --version))),)
PG_CPPFLAGS += -DPGDLLEXPORT='__attribute__((visibility("default")))'
endif

# The only code that links librdkafka and libcurl. It includes no server header, so it has its own
# flags.
PUBLISHER = outbox_cdc_publisher
PUBLISHER_OBJS = $(patsubst %.c,%.o,$(call sources,src/publisher/*.c))
PUBLISHER_CPPFLAGS ?=
PUBLISHER_CFLAGS ?= -O2 -g -Wall -Wextra -Wmissing-prototypes -Wno-unused-parameter
PUBLISHER_LIBS ?= -lrdkafka -lcjson -lcurl -lcrypto -lexpat -lkrb5 -llz4

# installcheck starts a server of its own, because the extension must be preloaded. With
# REGRESS_SERVER=running it uses the one that psql reaches, set up as in sql/regress.conf.
REGRESS = $(basename $(notdir $(filter-out $(DATA),$(call sources,sql/*.sql))))
REGRESS_SERVER ?= $(if $(filter 0,$(shell id -u)),running,temporary)
REGRESS_OPTS = --encoding=UTF8 --no-locale
ifeq ($(REGRESS_SERVER),temporary)
REGRESS_OPTS += --temp-instance=tmp_check --temp-config=$(SOURCE_DIR)/sql/regress.conf
endif

DEPENDENCY_FILES = $(patsubst %.o,%.d,$(OBJS) $(PUBLISHER_OBJS))
EXTRA_CLEAN = $(PUBLISHER) $(PUBLISHER_OBJS) $(DEPENDENCY_FILES)

# Nothing here is called from a query plan, so JIT bitcode would only add a need for clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

all: $(PUBLISHER)

OBJECT_DIRS = $(sort $(dir $(OBJS) $(PUBLISHER_OBJS)))
$(OBJS) $(PUBLISHER_OBJS): | object-dirs
object-dirs:
	@$(MKDIR_P) $(OBJECT_DIRS)

$(PUBLISHER_OBJS): %.o: %.c
	$(CC) -std=gnu11 -D_GNU_SOURCE -pthread -fvisibility=hidden -MMD -MP -I$(SOURCE_DIR)/src \
		$(PUBLISHER_CPPFLAGS) $(PUBLISHER_CFLAGS) $(COPT) -c -o $@ $<

$(PUBLISHER): $(PUBLISHER_OBJS)
	$(CC) -pthread $(PUBLISHER_CFLAGS) $(COPT) -o $@ $^ $(PUBLISHER_LIBS)

# The worker looks for the publisher beside the library.
install: install-publisher
install-publisher: $(PUBLISHER) installdirs
	$(INSTALL_PROGRAM) $(PUBLISHER) '$(DESTDIR)$(pkglibdir)/$(PUBLISHER)'

uninstall: uninstall-publisher
uninstall-publisher:
	rm -f '$(DESTDIR)$(pkglibdir)/$(PUBLISHER)'

dist:
	$(SOURCE_DIR)/scripts/package dist

# Each builds a private copy and starts its own servers: see docs/contributing/fault-suite.md.
chaos:
	$(SOURCE_DIR)/test/chaos/run $(ARGS)
interleave:
	$(SOURCE_DIR)/test/chaos/interleave $(ARGS)
soak:
	$(SOURCE_DIR)/test/chaos/soak $(ARGS)
sanitize:
	$(SOURCE_DIR)/scripts/test --sanitize $(ARGS)

.PHONY: object-dirs install-publisher uninstall-publisher dist chaos interleave soak sanitize

-include $(DEPENDENCY_FILES)
