# Installs Amble in each way that a user would, and tries it from outside the checkout. Run it
# through `./dev release-check [STEP...]`. The wheel is left in dist/.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/environment.sh
source "$root/scripts/environment.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
checks="$root/tests/release"
cp "$root/tests/python/toy.py" "$root/examples/python/ray_photos.py" "$checks"/*.py .
unset PYTHONPATH
export CMAKE_CXX_COMPILER_LAUNCHER=ccache
export SKBUILD_CMAKE_ARGS=-DCMAKE_COMPILE_WARNING_AS_ERROR=ON
export PIP_QUIET=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# Runs a command with a virtual environment, the system's programs, and nothing of conda's.
inside() {
  local venv=$1
  shift
  env -u CC -u CXX -u CMAKE_PREFIX_PATH PATH="$scratch/$venv/bin:/usr/bin:/bin" "$@"
}

# A virtual environment of the system's Python with the wheel in it, and any more packages.
clean_environment() {
  local venv=$1
  shift
  /usr/bin/python3 -m venv --without-pip "$venv"
  pip --python "$venv/bin/python" install "$root"/dist/amble-*.whl "$@"
}

step_wheel() {
  python -m venv tools
  tools/bin/pip install auditwheel patchelf wheel
  # The environment's libarchive links LZO, which is GPL.
  "$(find_micromamba)" create --yes --quiet --prefix "$scratch/lgpl" --override-channels \
    --channel conda-forge 'libarchive=3.8=lgpl*'
  pip wheel --no-build-isolation --no-deps --wheel-dir raw "$root"
  rm -f "$root"/dist/amble-*.whl
  PATH="$scratch/tools/bin:$PATH" python repair_wheel.py raw/*.whl "$root/dist" "$scratch/lgpl" \
    "$environment"
  clean_environment clean onnx onnxruntime opencv-python-headless
  inside clean python check_package.py
}

step_git() {
  python -m venv --system-site-packages from_git
  TMPDIR="$scratch" CCACHE_BASEDIR="$scratch" from_git/bin/pip install "git+file://$root"
  PATH="$scratch/from_git/bin:$PATH" python check_package.py
}

step_cmake() {
  build all
  PYTHONPATH="$root/build/default/python" pytest "$root/tests/python/test_libraries.py"
}

step_host() {
  PYTHONPATH="$root/build/default/python" python check_host_only.py prepare
  python -m venv --system-site-packages board
  board/bin/pip install --no-build-isolation "$root" --config-settings=build-dir=build/board \
    --config-settings=cmake.define.AMBLE_HOST_ONLY=ON
  board/bin/python check_host_only.py check
}

step_ray() {
  compgen -G "$root/dist/amble-*.whl" >/dev/null || step_wheel
  clean_environment with_ray onnx opencv-python-headless 'ray[data]'
  inside with_ray python check_ray.py
}

steps=("$@")
[[ $# != 0 ]] || steps=(wheel git cmake host ray)
for step in "${steps[@]}"; do
  if ! declare -F "step_$step" >/dev/null; then
    echo "release-check: there is no step '$step'; use wheel, git, cmake, host or ray" >&2
    exit 2
  fi
  echo "release-check: $step"
  "step_$step"
done
echo "release-check: passed"
