PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: install demo test lint long bench docs redis browser

install: .venv/product

demo: .venv/product
	$(BIN)/idsieve demo

test: lint redis browser
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# mypy finds the source under their import name through a link.
lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p .venv/mypy && ln -sfn $(CURDIR) .venv/mypy/idsieve
	cd .venv/mypy && $(BIN)/mypy --config-file $(CURDIR)/pyproject.toml \
		idsieve/__init__.py idsieve/biometrics idsieve/storage idsieve/workers idsieve/cli idsieve/web

long: .venv/test redis
	$(BIN)/pytest -m long -s

# `make bench ONLY="scans fingers"` runs some of them.
bench: .venv/bench redis
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/product
	$(BIN)/python docs/generate_commands.py > docs/commands.md

redis:
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null || { \
	  if command -v apt-get >/dev/null; then $(SUDO) apt-get update -qq && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq redis-server; \
	  elif command -v dnf >/dev/null; then $(SUDO) dnf install -y valkey; \
	  elif command -v brew >/dev/null; then brew install redis; \
	  else echo "Install redis-server or valkey-server, and run this again." >&2; exit 1; fi; }

# For the desk's tests. Where the system has no Chromium package, they use Playwright's own build.
browser: .venv/test
	@command -v chromium >/dev/null || { \
	  if grep -qs '^ID=debian' /etc/os-release; then $(SUDO) apt-get update -qq && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive \
	      apt-get install -y -qq --no-install-recommends chromium fonts-liberation; \
	  else $(BIN)/playwright install --with-deps --no-shell chromium; fi; }

.venv/product: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/test: .venv/product
	$(INSTALL) --editable '.[test]'
	touch $@

.venv/bench: .venv/test
	$(INSTALL) --editable '.[bench]'
	touch $@
