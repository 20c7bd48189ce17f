# From the root of a checkout:  conda env create -f environment.yml && conda activate qapla
name: qapla
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  # conda-forge lacks some of the pinned versions, so pip installs every package.
  - pip:
      - --constraint constraints.txt
      - --editable .
