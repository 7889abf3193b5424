# Every job calls a make target, so it can be run anywhere.
version: 2.1

executors:
  python:
    parameters:
      version:
        type: string
        default: "3.11"
    docker:
      - image: cimg/python:<< parameters.version >>-browsers
    resource_class: large
  # Image builds and Slurm's daemons need root on a whole machine.
  machine:
    machine:
      image: ubuntu-2204:current
    resource_class: large

commands:
  make-as-root:
    parameters:
      target:
        type: string
    steps:
      - run:
          name: make << parameters.target >>
          command: sudo env "PATH=$PATH" make << parameters.target >>
          no_output_timeout: 30m

jobs:
  lint:
    executor: python
    steps:
      - checkout
      - run: make lint

  test:
    parameters:
      python:
        type: string
    executor:
      name: python
      version: << parameters.python >>
    steps:
      - checkout
      - run:
          command: make test PYTEST_ARGS=--junitxml=build/results/tests.xml
          no_output_timeout: 30m
      - store_test_results:
          path: build/results

  containers:
    executor: machine
    steps:
      - checkout
      - run:
          name: Install Apptainer
          command: |
            sudo add-apt-repository --yes ppa:apptainer/ppa
            sudo apt-get install --yes apptainer
      - run:
          name: Use the images' Python, so that the plain install has the same versions
          command: pyenv install --skip-existing 3.11 && pyenv global 3.11
      - make-as-root:
          target: docker-image BASE=docker.io/library/python:3.11-slim-bookworm
      - make-as-root:
          target: singularity-image
      - make-as-root:
          target: test-containers PYTEST_ARGS=--junitxml=build/results/containers.xml
      - store_test_results:
          path: build/results

  cluster:
    executor: machine
    steps:
      - checkout
      - make-as-root:
          target: test-cluster PYTEST_ARGS=--junitxml=build/results/cluster.xml
      - store_test_results:
          path: build/results

workflows:
  checks:
    jobs:
      - lint
      - test:
          matrix:
            parameters:
              python: ["3.11", "3.12", "3.13"]
      - containers:
          requires: [lint]
      - cluster:
          requires: [lint]
