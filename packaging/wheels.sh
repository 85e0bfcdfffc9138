# Functions that build the wheels of the last commit into dist/. They follow libraries.sh.

# The wheels are built in a clone, so that they hold nothing that is not committed.
checkout="$WHEEL_TOOLS/checkout"

update_checkout() {
  [[ -d "$checkout/.git" ]] || git init --quiet "$checkout"
  git -C "$checkout" fetch --quiet "$root" HEAD
  git -C "$checkout" checkout --quiet --detach FETCH_HEAD
}

# A Python that builds wheels. Of mediapipe, the build takes only two schemas.
building_python() {
  local version=$1 pip=("$WHEEL_TOOLS/python-$1/bin/python" -m pip install --quiet)
  shift
  conda_environment "python-$version" "python=$version" pip
  "${pip[@]}" "$@"
  "${pip[@]}" --no-deps mediapipe==1.5.0
}

# The licences of what every wheel links, beside those that libraries.sh has kept.
runtime_licences() {
  local licences="$WHEEL_TOOLS/$1/licenses" site="$WHEEL_TOOLS/python-3.11/lib/python3.11/site-packages"
  install -D --mode 644 -t "$licences/nanobind" "$site"/nanobind-*.dist-info/licenses/LICENSE
  mkdir -p "$licences/robin-map"
  sed '/\*\//q' "$site/nanobind/ext/robin_map/include/tsl/robin_map.h" >"$licences/robin-map/LICENSE"
  install -D --mode 644 -t "$licences/libstdc++" /usr/share/common-licenses/GPL-3 \
    "$WHEEL_TOOLS/compilers/share/licenses/libstdc++/RUNTIME.LIBRARY.EXCEPTION"
}

install_pythons() {
  local version
  for version in 3.11 3.12; do
    once building_python "$version" 'scikit-build-core==1.1.*' 'nanobind==2.12.*' auditwheel \
      patchelf
    once conda_environment "aarch64-python-$version" --platform linux-aarch64 "python=$version"
  done
  # A release that the wheels for the stable ABI were not built with.
  once conda_environment python-3.13 python=3.13
}

# Runs a command in which pip builds for ARCH with the wheels' toolchain.
with_toolchain() {
  local arch=$1
  shift
  WHEEL_ARCH=$arch CMAKE_TOOLCHAIN_FILE="$checkout/packaging/toolchain.cmake" \
    CMAKE_BUILD_PARALLEL_LEVEL=$(nproc) "$@"
}

# Builds the distribution amble or amble_host. With Python 3.12, it is for the stable ABI.
build_wheel() {
  local name=$1 arch=$2 version=$3 project=$checkout settings=() variables=()
  local build="$checkout/build/$name-$arch-$version" bin="$WHEEL_TOOLS/python-$3/bin"
  [[ $name == amble ]] || project="$checkout/packaging/host"
  if [[ $arch == aarch64 ]]; then
    local headers="$WHEEL_TOOLS/aarch64-python-$version/include/python$version"
    settings=("-Ccmake.define.Python_INCLUDE_DIR=$headers")
    variables=(_PYTHON_HOST_PLATFORM=linux-aarch64)
    [[ $version != 3.11 ]] || variables+=(SETUPTOOLS_EXT_SUFFIX=.cpython-311-aarch64-linux-gnu.so)
  fi
  echo "release-check: building $name for $arch and Python $version" >&2
  runtime_licences "$arch"
  rm -rf "$build/raw"
  CCACHE_BASEDIR=$checkout with_toolchain "$arch" env "${variables[@]}" "$bin/python" -m pip wheel \
    --no-build-isolation --no-deps --wheel-dir "$build/raw" "-Cbuild-dir=$build" "${settings[@]}" \
    "$project"
  rm -f "$root/dist/$name"-*-cp"${version/./}"-*"$arch".whl
  PATH="$bin:$PATH" auditwheel repair --plat auto --wheel-dir "$root/dist" "$build"/raw/*.whl
}

install_build_tools() {
  local name=$1 arch=$2
  install_pythons
  build_host_libraries "$arch"
  [[ $name != amble ]] || build_compiler_libraries
}

build_wheels() {
  local name=$1 arch=$2
  install_build_tools "$name" "$arch"
  update_checkout
  build_wheel "$name" "$arch" 3.11
  build_wheel "$name" "$arch" 3.12
}
