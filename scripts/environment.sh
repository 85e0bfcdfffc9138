# Functions that install the toolchain and build with it. The caller sets $root to the checkout.

state="$root/.dev"
environment="$state/env"

# Prints the path of micromamba, installing a private copy where the machine has none.
find_micromamba() {
  if command -v micromamba; then
    return
  fi
  if [[ ! -x "$state/micromamba/bin/micromamba" ]]; then
    echo "dev: installing micromamba" >&2
    python3 -m pip install --quiet --upgrade --target "$state/rattler" py-rattler >&2 || return
    PYTHONPATH="$state/rattler" python3 "$root/scripts/get_micromamba.py" "$state/micromamba" >&2 ||
      return
  fi
  echo "$state/micromamba/bin/micromamba"
}

# Installs those of the named packages of Debian that the machine lacks.
install_debian_packages() {
  local name missing=() as_root=()
  for name in "$@"; do
    [[ "$(dpkg-query --show --showformat '${db:Status-Status}' "$name" 2>&1)" == installed ]] ||
      missing+=("$name")
  done
  [[ ${#missing[@]} != 0 ]] || return 0
  [[ $EUID == 0 ]] || as_root=(sudo)
  echo "dev: installing Debian's ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# Runs apt-get on Debian 13, from the mirror that this machine's apt uses, and in the folder $1. That
# folder gets the downloads and apt's lists, so nothing on the machine changes. $2 is deb or deb-src.
debian_13_apt() {
  local folder=$1 kind=$2 mirror
  shift 2
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' |
    awk -v suite="$(source /etc/os-release && echo "$VERSION_CODENAME")" \
      '$1 == suite && !found++ { print $2 }') || return
  mkdir -p "$folder/lists/partial"
  echo "$kind [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
    >"$folder/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$folder/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder" -o Dir::State::Status=/dev/null)
  (cd "$folder" && "${apt[@]}" update && "${apt[@]}" "$@")
}

# The copy of environment.yml is made last, so an interrupted installation starts again.
install_environment() {
  local micromamba
  micromamba=$(find_micromamba)
  echo "dev: installing the toolchain and libraries into .dev/env (about 4 GB, once)" >&2
  rm -rf "$environment" "$root/build"
  "$micromamba" create --yes --quiet --prefix "$environment" --override-channels \
    --channel conda-forge --file "$root/environment.yml" >&2
  # The build needs only two schemas of this package, and environment.yml cannot say --no-deps.
  "$environment/bin/python" -m pip install --quiet --no-deps --root-user-action=ignore \
    mediapipe==1.5.0 >&2
  cp "$root/environment.yml" "$environment/installed.yml"
}

# Runs a command while no other ./dev in this checkout installs or builds.
exclusively() {
  mkdir -p "$state"
  (
    flock 9
    "$@" 9>&-
  ) 9>"$state/lock"
}

install_if_stale() {
  cmp --silent "$root/environment.yml" "$environment/installed.yml" || install_environment
}

enter_environment() {
  cmp --silent "$root/environment.yml" "$environment/installed.yml" || exclusively install_if_stale
  export PATH="$root/build/default/bin:$environment/bin:$PATH"
  export PYTHONPATH="$root/build/default/python${PYTHONPATH:+:$PYTHONPATH}"
  export PYTHONNOUSERSITE=1
  export CMAKE_PREFIX_PATH="$environment"
  export CC="$environment/bin/gcc"
  export CXX="$environment/bin/g++"
  export CCACHE_DIR="${CCACHE_DIR:-$state/ccache}"
  export CCACHE_BASEDIR="$root"
  export CCACHE_DEPEND=1  # Saves a run of the preprocessor for each file that is not cached.
}

# Generates the build files of a CMake preset, once.
configure() {
  if [[ ! -f "$root/build/$1/build.ninja" ]]; then
    exclusively cmake -S "$root" --preset "$1" --log-level=WARNING >&2
  fi
}

# Builds targets of a preset, and prints nothing when they are up to date.
build_preset() {
  local preset=$1
  shift
  if [[ "$root/CMakePresets.json" -nt "$root/build/$preset/build.ninja" ]]; then
    rm -f "$root/build/$preset/build.ninja"
  fi
  configure "$preset"
  build_folder "$preset" "$@"
}

# The same for a folder of build/ that is configured already.
build_folder() {
  local folder=$1
  shift
  exclusively ninja -C "$root/build/$folder" -j "$(nproc)" "$@" </dev/null |
    sed --unbuffered --regexp-extended '/^ninja: (Entering|no work)|Re-checking globbed/d' >&2
}

build() {
  build_preset default "$@"
}
