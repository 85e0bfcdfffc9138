# PyPI's PyTorch would bring 3 GB of libraries for GPUs.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy=1.26
  - pip
  - pytorch=2.3.*=cpu*
