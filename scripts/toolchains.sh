# Makes the environments of vendors' toolchains. Source it after environment.sh.

export AMBLE_TOOLCHAINS="${AMBLE_TOOLCHAINS:-$state/toolchains}"

# A toolchain whose folder has an environment.yml gets those packages from conda-forge first. That
# spares what pip would bring with them, such as PyTorch's libraries for GPUs.
install_toolchain() {
  local packages="$root/python/amble/toolchains/$1/environment.yml"
  local prefix="$AMBLE_TOOLCHAINS/$1"
  if [[ -f "$packages" ]] && ! cmp --silent "$packages" "$prefix/installed.yml"; then
    local micromamba
    micromamba=$(find_micromamba)
    rm -rf "$prefix"
    "$micromamba" create --yes --quiet --prefix "$prefix" --override-channels \
      --channel conda-forge --file "$packages" >&2
    cp "$packages" "$prefix/installed.yml"
  fi
  python -m amble.toolchains "$1"
}

install_all_toolchains() {
  local module
  for module in "$root"/python/amble/toolchains/*/toolchain.py; do
    exclusively install_toolchain "$(basename "$(dirname "$module")")"
  done
  exclusively install_qnn
}

# Qualcomm's execution provider, with its simulator. Only its libraries are used.
install_qnn() {
  [[ -d "$AMBLE_TOOLCHAINS/qnn/onnxruntime_qnn" ]] && return
  python -m pip install --quiet --no-deps --root-user-action=ignore \
    --target "$AMBLE_TOOLCHAINS/qnn" onnxruntime-qnn==2.7.0 >&2
}
