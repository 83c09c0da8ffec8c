PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
IN_VENV := PATH="$(BIN):$$PATH"
CYTHON := $(wildcard cmr/*.pyx cmr/*.pxd $(addprefix cmr/_kernels/*.,pyx pxd pxi))
# cmr/_builds is here so that a build made by hand, perhaps partial or checked, is replaced.
SOURCES := pyproject.toml setup.py $(CYTHON) cmr/_builds
unexport CMR_BUILD_SETS CMR_BUILD_CHECKED

.PHONY: demo test lint docs sanitize dist bench

demo: $(VENV)/.package
	$(IN_VENV) cmr demo $(ARGS)

test: $(VENV)/.tools
	$(IN_VENV) python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal $(ARGS)

lint: $(VENV)/.tools
	$(IN_VENV) ruff check .
	$(IN_VENV) ruff format --check .
	$(IN_VENV) cython-lint $(CYTHON)
	$(IN_VENV) mypy
	$(IN_VENV) lint-imports --no-cache --no-logo
	@# Below the command line, "import cmr" would reach every layer unseen.
	! grep -rnE --include='*.py' --exclude-dir=cli '^ *import cmr$$' cmr

docs: $(VENV)/.tools
	$(IN_VENV) sphinx-build --fail-on-warning --fresh-env --quiet --conf-dir docs/site \
		--doctree-dir build/docs-cache . build/docs
	@echo "Open build/docs/index.html"

sanitize: $(VENV)/.tools
	$(IN_VENV) .ci/sanitize $(ARGS)

dist: $(VENV)/.tools
	$(IN_VENV) .ci/dist

bench: $(VENV)/.tools
	$(IN_VENV) python -m benchmarks $(ARGS)

cmr/_builds:

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	touch $@

$(VENV)/.package: $(SOURCES) $(VENV)/.created
	@echo "Installing the dependencies and compiling the kernels: a minute or two."
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.tools: $(SOURCES) $(VENV)/.created
	$(VENV)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[test,lint,docs,dist]"
	touch $@ $(VENV)/.package
