# The conda route to the same versions as .venv:
#   conda env create -f environment.yml && conda activate rfcore && make reproduce
name: rfcore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - make
  - pip
  - pip:
      - --requirement requirements.lock
      - --editable .
