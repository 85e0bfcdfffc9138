# Functions that cross-build amble::host for aarch64, test it under emulation, and estimate its
# kernels' cycles. They follow environment.sh.

arm_libraries="$state/arm"

install_cross_tools() {
  if command -v aarch64-linux-gnu-g++ >/dev/null && command -v qemu-aarch64 >/dev/null &&
    [[ -d /usr/src/googletest ]]; then
    return
  fi
  install_debian_packages g++-aarch64-linux-gnu qemu-user googletest
}

install_arm_libraries() {
  local wanted="$root/scripts/environment-arm.yml" micromamba
  if cmp --silent "$wanted" "$arm_libraries/installed.yml"; then
    return
  fi
  micromamba=$(find_micromamba)
  echo "dev: installing the aarch64 libraries into .dev/arm" >&2
  rm -rf "$arm_libraries" "$root/build/arm"
  CONDA_OVERRIDE_GLIBC=2.36 "$micromamba" create --yes --quiet --prefix "$arm_libraries" \
    --platform linux-aarch64 --override-channels --channel conda-forge --file "$wanted" >&2
  cp "$wanted" "$arm_libraries/installed.yml"
}

install_llvm_mca() {
  if [[ -x "$state/llvm/bin/llvm-mca" ]]; then
    return
  fi
  echo "dev: installing llvm-mca into .dev/llvm" >&2
  rm -rf "$state/llvm"
  "$(find_micromamba)" create --yes --quiet --prefix "$state/llvm" --override-channels \
    --channel conda-forge llvm-tools=22.1 >&2
}

estimate_arm_cycles() {
  exclusively install_cross_tools
  exclusively install_arm_libraries
  exclusively install_llvm_mca
  python "$root/scripts/arm_cycles.py" "$@"
}

test_arm() {
  exclusively install_cross_tools
  exclusively install_arm_libraries
  unset CMAKE_PREFIX_PATH CC CXX
  build_preset arm all
  cd "$root"
  ctest --preset arm "$@"
}
