# Every target makes the virtual environment and builds the core first, if it has to.
PYTHON ?= python3
VENV ?= .venv
# Many tests wait for a server, so more workers than cores pay.
WORKERS ?= 3
BIN := $(abspath $(VENV))/bin
CORE := $(wildcard incremental_info/_core/*/*.pyx incremental_info/_core/*/*.pxd) setup.py
SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
CORE_TESTS := $(filter-out %spark.py %docs.py %surface.py,$(wildcard tests/test_*.py))
CORE_TESTS += $(addprefix tests/monitor/test_,alarms.py counting.py features.py feeding.py history.py retrains.py segments.py verdict.py)
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n $(WORKERS) --dist loadgroup
FETCH_JARS := mvn -q -B -f tests/kafka.pom.xml dependency:copy-dependencies

.PHONY: build demo test test-slow test-all spark kafka docs lint benchmark sanitize leaks lowest wheel-check
.PRECIOUS: $(VENV)/extra-%

build: $(VENV)/built

demo: $(VENV)/extra-plot build
	$(BIN)/incremental-info demo

# Hundreds of tests start a process, and none should have to compile the package again.
test: $(VENV)/extra-test build
	$(BIN)/python -m compileall -q incremental_info
	$(PYTEST) -m "not slow"

# The browser, Spark, Kafka, the kill loops and the long simulations.
test-slow: $(VENV)/extra-test build
	$(PYTEST) -m slow

test-all: test test-slow

# Adds PySpark, which is large, so that its tests run and do not skip.
spark: $(VENV)/extra-spark

# Fetches a Kafka broker and Spark's connector, so that their tests run. Needs Maven.
kafka: spark
	$(FETCH_JARS) -P broker -DoutputDirectory=$(abspath build/kafka/broker)
	$(FETCH_JARS) -P spark -DoutputDirectory=$(abspath build/kafka/spark) \
		-Dspark.version=$$($(BIN)/python -c "import pyspark; print(pyspark.__version__)")

# The manual as a site, in build/site. A broken link fails it.
docs: $(VENV)/extra-docs
	$(BIN)/zensical build --clean --strict

lint: $(VENV)/extra-lint build
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint incremental_info/_core
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest incremental_info._core --concise \
		--mypy-config-file pyproject.toml --allowlist .ci/stubtest_allowlist

benchmark: $(VENV)/extra-test build
	$(BIN)/python -m benchmarks $(SECTIONS)

# On a copy, so that the usual build stays as it is. Needs GCC on Linux.
sanitize: $(VENV)/extra-test
	rm -rf build/sanitize && mkdir -p build/sanitize
	cp -r incremental_info tests setup.py pyproject.toml README.md LICENSE build/sanitize
	cd build/sanitize && rm -f incremental_info/_core/*/*.so && \
		CFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(BIN)/python setup.py -q build_ext -i
	cd build/sanitize && PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
		$(BIN)/python -m pytest -q --capture=sys $(CORE_TESTS)

leaks: $(VENV)/extra-test build
	$(BIN)/python -m tests.helpers.leaks

# The tests at the lowest versions that pyproject.toml allows, in an environment of their own.
lowest:
	mkdir -p build
	sed -n '/^dependencies/,/^plot/p' pyproject.toml | grep -o '[a-z-]*>=[0-9.]*' | sed 's/>=/==/' \
		> build/lowest.txt
	PIP_CONSTRAINT=$(abspath build/lowest.txt) $(MAKE) test VENV=build/lowest

wheel-check: $(VENV)/extra-lint
	rm -rf dist && $(BIN)/python -m build
	PYTHON=$(PYTHON) bash .ci/try_install dist/*.whl

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --upgrade pip "setuptools>=77" "Cython>=3.1"
	touch $@

$(VENV)/installed: pyproject.toml | $(VENV)/tools
	$(BIN)/python -m pip install -qq --editable .
	touch $@ $(VENV)/built

# Given the installed package's name, pip adds the extra's dependencies and compiles nothing.
$(VENV)/extra-%: $(VENV)/installed
	$(BIN)/python -m pip install -qq "incremental-info[$*]"
	touch $@

$(VENV)/built: $(CORE) | $(VENV)/installed
	$(BIN)/python setup.py --quiet build_ext --inplace
	touch $@
