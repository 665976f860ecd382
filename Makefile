PYTHON ?= $(shell command -v python3.11 || echo python3)

# Device tests use ANDROID_SERIAL's device. Without one, root on Debian gets a real adbd with stand-ins, and others skip.
WITH_DEVICE = $(if $(ANDROID_SERIAL),,$(shell [ $$(id -u) = 0 -a -d ../shared/tools ] && echo tests/device/with-stand-ins))

.PHONY: demo run test lint

demo: .venv/serving
	.venv/bin/triscope demo

run: .venv/serving
	.venv/bin/triscope

test: .venv/testing
	.venv/bin/pytest --numprocesses 2 --dist loadfile --ignore tests/device
	$(WITH_DEVICE) .venv/bin/pytest tests/device

lint: .venv/testing
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

.venv/bin/python:
	$(PYTHON) -m venv .venv

# As constraints, the pins choose versions and install nothing, so serving gets no TensorFlow.
.venv/serving: pyproject.toml requirements.txt | .venv/bin/python
	.venv/bin/python -m pip install --quiet --constraint requirements.txt --editable .
	touch $@

.venv/testing: pyproject.toml requirements.txt | .venv/bin/python
	.venv/bin/python -m pip install --quiet --constraint requirements.txt --editable ".[site,train,test]"
	touch $@ .venv/serving
