# The aarch64 libraries that amble::host links. ./dev test-arm installs them.
name: amble-arm
channels:
  - conda-forge
dependencies:
  - fmt=12.1
  - libarchive=3.8
  - libhwy=1.3
  - nlohmann_json=3.12
  - yaml-cpp=0.8
