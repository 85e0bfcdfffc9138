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
  - pkg-config=0.29
  # Libraries
  - cli11=2.7
  - ffmpeg=8.1
  - fmt=12.2
  - gst-plugins-bad=1.28
  - gst-plugins-base=1.28
  - gstreamer=1.28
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
  - gst-plugins-good=1.28
  - gtest=1.17
  - mediamtx=1.17  # An RTSP server
  - mypy=2.3
  - openh264=2.6  # With pango, for the plug-ins of scripts/gstreamer.sh
  - pango=1.58
  - pillow=12
  - pycocotools=2.0
  - pygobject=3.58
  - pytest=9.1
  - pytest-xdist=3.8
  - pyyaml=6
  - ruff=0.16
  # Python
  - python=3.11
  - av=17
  - nanobind=2.12
  - numpy=2.4
  - onnx=1.22
  - onnxruntime=1.26=*cpu
  - pip
  - py-opencv=5.0
  - scikit-build-core=1.1
  # The demo and the examples
  - huggingface_hub=1.32
  - pyzmq=27
  - safetensors=0.8
  - scikit-image=0.26
  # LiteRT, Vela and supervision, which conda-forge lacks, and what they need that it has
  - defusedxml=0.7
  - matplotlib-base=3
  - ml_dtypes=0.5
  - python-flatbuffers=25.12
  - rich=15
  - tqdm=4.70
  - pip:
      - ai-edge-litert==2.4.1
      - ethos-u-vela==5.2.0
      - supervision==0.34.1
      - trackers==2.6.1
