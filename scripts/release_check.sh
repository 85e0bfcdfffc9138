# Builds the wheels into dist/, installs Amble in each way that a user would, and tries it from
# outside the checkout. Run it through `./dev release-check [STEP...]`.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/environment.sh
source "$root/scripts/environment.sh"
# shellcheck source=packaging/libraries.sh
source "$root/packaging/libraries.sh"
# shellcheck source=packaging/wheels.sh
source "$root/packaging/wheels.sh"

export PIP_ROOT_USER_ACTION=ignore PIP_DISABLE_PIP_VERSION_CHECK=1
checks="$root/tests/release"

# Runs a function without the compiler and the libraries of .dev/env.
apart() (
  unset CC CXX CMAKE_PREFIX_PATH PYTHONPATH
  "$@"
)

step_host() {
  install_debian_packages qemu-user
  apart build_wheels amble_host x86_64
  apart build_wheels amble_host aarch64
  pytest "$checks/test_host_wheels.py"
}

step_wheel() {
  apart build_wheels amble x86_64
  pytest "$checks/test_full_wheels.py" "$checks/test_guides_from_wheel.py"
}

step_together() {
  pytest "$checks/test_both_wheels.py"
}

# With the wheels' toolchain, this build finds nearly all of its objects in ccache.
step_git() {
  apart install_build_tools amble x86_64
  update_checkout
  with_toolchain x86_64 pytest "$checks/test_git_address.py"
}

step_debian() (
  install_debian_packages g++ cmake make libarchive-dev libcli11-dev libfmt-dev libgmock-dev \
    libhwy-dev libyaml-cpp-dev nlohmann-json3-dev
  unset CC CXX CMAKE_PREFIX_PATH
  CMAKE_CXX_COMPILER_LAUNCHER=$(command -v ccache)
  CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
  export CMAKE_CXX_COMPILER_LAUNCHER CMAKE_BUILD_PARALLEL_LEVEL PATH=/usr/bin:/bin
  cd "$root"
  cmake --workflow --preset host
  cmake --preset host -DAMBLE_BUILD_TESTS=ON
  cmake --build --preset host
  ctest --test-dir build/host --output-on-failure --no-tests=error --parallel "$(nproc)"
)

step_cmake() {
  build all
  pytest "$root/tests/python/test_libraries.py"
}

step_ray() {
  pytest "$checks/test_ray.py"
}

all_steps=(host wheel together git debian cmake ray)
steps=("$@")
[[ $# != 0 ]] || steps=("${all_steps[@]}")
for step in "${steps[@]}"; do
  if ! declare -F "step_$step" >/dev/null; then
    echo "release-check: there is no step '$step'; use one of: ${all_steps[*]}" >&2
    exit 2
  fi
  echo "release-check: $step"
  "step_$step"
done
echo "release-check: passed"
