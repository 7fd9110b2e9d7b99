PYTHON ?= python3
CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
DEV := PATH="$(CURDIR)/.dev/bin:$$PATH"

.PHONY: demo test lint test-python test-photonic test-r docs benchmarks

demo: .venv/.installed
	mkdir -p demo
	.venv/bin/python -c "import qstat; qstat.datasets.clinic().to_csv('demo/clinic.csv', index=False)"
	.venv/bin/qstatkit impute demo/clinic.csv -o demo/filled.csv

test: lint docs test-python test-photonic test-r

lint: .dev/.installed
	$(DEV) ruff check .
	$(DEV) ruff format --check .
	$(DEV) mypy

docs: .dev/.installed
	$(DEV) sphinx-build --quiet --fail-on-warning --fresh-env docs build/docs

test-python: .dev/.installed
	$(DEV) pytest -n 2 --dist loadfile --ignore tests/photonic

test-photonic: .dev/.installed
	@if .dev/bin/python -c "import sys; sys.exit(sys.version_info >= (3, 13))"; \
	then $(MAKE) .photonic/.installed && .photonic/bin/pytest tests/photonic tests/test_docs.py -k photonic; \
	else echo "Skipped the photonic tests: Strawberry Fields needs Python 3.12 or older."; fi

test-r: .dev/.installed
	@if [ -x .dev/bin/Rscript ]; then $(DEV) .ci/check-r; \
	elif [ -n "$$CI" ]; then echo "R is missing from .dev, and CI needs it."; exit 1; \
	else echo "Skipped the R tests: install micromamba, delete .dev and run make test again."; fi

benchmarks: .dev/.installed
	.dev/bin/pip install --quiet -e ".[benchmarks]"

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -e .
	touch $@

.dev/.installed: pyproject.toml environment.yml
	rm -rf .dev .photonic
ifeq ($(CONDA),)
	$(PYTHON) -m venv .dev
else
	$(CONDA) env create --yes --quiet --prefix "$(CURDIR)/.dev" --file environment.yml
endif
	.dev/bin/pip install --quiet -e ".[dev]"
	touch $@

.photonic/.installed: .dev/.installed
	.dev/bin/python -m venv .photonic
	.photonic/bin/pip install --quiet -e ".[photonic]" pytest
	touch $@
