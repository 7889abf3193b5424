# Every target sets up what it needs. Python 3.11 or newer is all that must be there.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile

# Built images go outside the checkout, where the unprivileged users who test them can reach them.
export BOLDSIFT_IMAGES ?= /var/tmp/boldsift-images
WITH_APPTAINER = PATH="$$PATH:$(BOLDSIFT_IMAGES)/apptainer/bin"
IMAGE_SOURCES = constraints.txt setup.cfg \
	$(shell find bidsapp boldsift containers workflows -type f -not -path '*/__pycache__/*')

.PHONY: install demo test test-slow test-containers test-cluster lint bench clean
.PHONY: image-tools docker-image singularity-image

$(VENV)/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(PIP) --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(PIP) --constraint constraints.txt --editable '.[dev]'
	touch $@

# ANTsPy caps NumPy and SciPy, so the peers have an environment of their own.
.venv-peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@

install: $(VENV)/installed

demo: $(VENV)/installed
	$(BIN)/boldsift-demo demo

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest $(PYTEST_ARGS)

test-slow: $(VENV)/installed-dev
	$(BIN)/python -m pytest -m slow $(PYTEST_ARGS)

image-tools:
	mkdir -p $(BOLDSIFT_IMAGES)
	$(WITH_APPTAINER) containers/install_tools.sh images $(BOLDSIFT_IMAGES)

$(BOLDSIFT_IMAGES)/base.tar: | image-tools
	containers/build_image.sh base $(BOLDSIFT_IMAGES)

$(BOLDSIFT_IMAGES)/docker.id: Dockerfile $(BOLDSIFT_IMAGES)/base.tar $(IMAGE_SOURCES)
	containers/build_image.sh docker $(BOLDSIFT_IMAGES)

$(BOLDSIFT_IMAGES)/boldsift.sif: singularity.def $(BOLDSIFT_IMAGES)/base.tar $(IMAGE_SOURCES)
	$(WITH_APPTAINER) containers/build_image.sh singularity $(BOLDSIFT_IMAGES)

docker-image: $(BOLDSIFT_IMAGES)/docker.id

singularity-image: $(BOLDSIFT_IMAGES)/boldsift.sif

test-containers: $(VENV)/installed-dev docker-image singularity-image
	$(WITH_APPTAINER) $(BIN)/python -m pytest -m containers tests/shipping $(PYTEST_ARGS)

test-cluster: $(VENV)/installed-dev
	containers/install_tools.sh slurm
	$(WITH_APPTAINER) $(BIN)/python -m pytest -m cluster tests/shipping $(PYTEST_ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/hadolint Dockerfile
	$(BIN)/shellcheck .ci/run containers/*.sh
	$(BIN)/check-jsonschema --builtin-schema vendor.circle-ci .circleci/config.yml

bench: $(VENV)/installed-dev .venv-peers/installed
	$(WITH_APPTAINER) $(BIN)/python -m benchmarks $(ONLY)

clean:
	rm -rf $(VENV) .venv-peers demo build dist *.egg-info
