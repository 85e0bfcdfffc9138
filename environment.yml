# Everything that builds, tests and checks Amble. ./dev installs it into .dev/env.
name: amble
channels:
  - conda-forge
dependencies:
  # Building
  - cxx-compiler=2.0
  - gxx=15
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  # Libraries
  - cli11=2.7
  - fmt=12.2
  - libarchive=3.8
  - libhwy=1.4
  - libonnx=1.22
  - libopencv=5.0
  - libprotobuf=7.35
  - nlohmann_json=3.12
  - onnxruntime-cpp=1.24.2=*cpu*
  - yaml-cpp=0.8
  # Tests, benchmarks and lint
  - benchmark=1.9
  - clang-22=22.1  # The headers that clang-tidy needs
  - clang-tools=22.1
  - gmock=1.17
  - gtest=1.17
  - mypy=2.3
  - pillow=12
  - pycocotools=2.0
  - pytest=9.1
  - ruff=0.16
  # Python
  - python=3.11
  - nanobind=2.12
  - numpy=2.4
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - pip
  - py-opencv=5.0
  - scikit-build-core=1.1
  # The demo
  - huggingface_hub=1.32
  - safetensors=0.8
  - scikit-image=0.26
  # LiteRT and Vela, which conda-forge lacks, and what they need that it has
  - ml_dtypes=0.5
  - python-flatbuffers=25.12
  - tqdm=4.70
  - pip:
      - ai-edge-litert==2.4.1
      - ethos-u-vela==5.2.0
