# From the root of a checkout:  conda env create -f environment.yml && conda activate qapla
name: qapla
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - cffi
  - chardet>=7.4.3
  - dulwich>=1.0
  - esptool>=5.1
  - filelock
  - ipykernel
  - jinja2
  - jupyterlab
  - jupytext
  - lazy-loader
  - matplotlib-base
  - numpy>=2
  - pandas
  - papermill
  - pillow
  - platformdirs
  - pooch
  - psutil
  - pyserial
  - regex
  - requests>=2.33
  - safetensors
  - tabulate>=0.10
  - tomli-w
  - tqdm
  - typer
  - pip
  # The project itself, and with it what conda-forge lacks: littlefs-python, yajwiz and ziglang.
  - pip:
      - --editable .
