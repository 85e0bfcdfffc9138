# Functions that install the wheels' compilers, and build the libraries that the wheels link
# statically. They follow scripts/environment.sh. Each step is done once, and an interrupted one
# goes on where it stopped.

export WHEEL_TOOLS
WHEEL_TOOLS=$(realpath --canonicalize-missing "$state/release")
sources="$WHEEL_TOOLS/sources"

# Runs a command, unless it has already succeeded with the same arguments.
once() {
  local stamp
  stamp="$WHEEL_TOOLS/done/$(md5sum <<<"$*" | cut -c1-32)"
  if [[ ! -f "$stamp" ]]; then
    echo "release-check: $1 ${2:-}" >&2
    "$@" >&2
    mkdir -p "$WHEEL_TOOLS/done"
    echo "$*" >"$stamp"
  fi
}

conda_environment() {
  local name=$1
  shift
  rm -rf "${WHEEL_TOOLS:?}/$name"
  CONDA_OVERRIDE_GLIBC=2.28 "$(find_micromamba)" create --yes --quiet \
    --prefix "$WHEEL_TOOLS/$name" --override-channels --channel conda-forge "$@"
}

# Unpacks source packages of Debian 13, with their security patches.
debian_sources() {
  install_debian_packages dpkg-dev
  local apt="$WHEEL_TOOLS/apt" name
  mkdir -p "$sources"
  for name in "$@"; do
    rm -rf "$apt/$name"_* "${sources:?}/$name"
    debian_13_apt "$apt" deb-src source --download-only "$name"
    # apt has checked the files against the archive's signed index.
    dpkg-source -q --no-check --no-copy --extract "$apt/$name"_*.dsc "$sources/$name"
  done
}

# Debian's ONNX is older than the operators that Amble knows.
onnx_source() {
  mkdir -p "$sources/onnx"
  pip download --quiet --no-deps --no-build-isolation --no-binary onnx --dest "$sources" "onnx==$1"
  tar --extract --file "$sources/onnx-$1.tar.gz" --directory "$sources/onnx" --strip-components 1
}

# Builds a source into $WHEEL_TOOLS/ARCH, and keeps its licence there for the wheels.
static_library() {
  local name=$1 arch=$2 licence=$3 prefix="$WHEEL_TOOLS/$2"
  local build="$WHEEL_TOOLS/build/$2/$1"
  shift 3
  WHEEL_ARCH=$arch cmake -S "$sources/$name" -B "$build" -G Ninja --log-level=ERROR -Wno-unused-cli \
    --toolchain "$root/packaging/toolchain.cmake" --install-prefix "$prefix" \
    -DCMAKE_INSTALL_LIBDIR=lib -DCMAKE_BUILD_TYPE=Release -DCMAKE_POLICY_VERSION_MINIMUM=3.10 \
    -DCMAKE_{C,CXX}_FLAGS_RELEASE="-O2 -DNDEBUG -w" -DBUILD_SHARED_LIBS=OFF -DBUILD_TESTING=OFF \
    -DCMAKE_INSTALL_MESSAGE=NEVER "$@"
  WHEEL_ARCH=$arch ninja -C "$build" -j "$(nproc)" --quiet install
  # Some libraries install a shared build too, which the linker would prefer.
  rm -f "$prefix"/lib/lib{z,archive}.so*
  install -D --mode 644 "$sources/$name/$licence" "$prefix/licenses/$name/$(basename "$licence")"
}

cli11_headers() {
  local prefix="$WHEEL_TOOLS/$1" package
  cp -r "$WHEEL_TOOLS/cli11/include/CLI" "$prefix/include"
  cp -r "$WHEEL_TOOLS/cli11/share/cmake" "$prefix/share"
  package=$(python -c "import json, sys; print(json.load(sys.stdin)['extracted_package_dir'])" \
    <"$WHEEL_TOOLS"/cli11/conda-meta/cli11-*.json)
  install -D --mode 644 -t "$prefix/licenses/cli11" "$package/info/licenses/LICENSE"
}

# ONNX Runtime takes hours to build, and its makers' wheel has it as a manylinux library with a C
# interface. The wheel has no headers, so they come from the same version in .dev/env.
onnxruntime_library() {
  local prefix="$WHEEL_TOOLS/x86_64" unpacked="$sources/onnxruntime"
  pip install --quiet --no-deps --no-compile --upgrade --target "$unpacked" "onnxruntime==$1"
  cp "$unpacked/onnxruntime/capi/libonnxruntime.so.$1" "$prefix/lib/libonnxruntime.so.1"
  ln -sf libonnxruntime.so.1 "$prefix/lib/libonnxruntime.so"
  cp -r "$environment/include/onnxruntime" "$prefix/include"
  install -D --mode 644 -t "$prefix/licenses/onnxruntime" \
    "$unpacked"/onnxruntime/{LICENSE,ThirdPartyNotices.txt}
}

build_host_libraries() {
  local arch=$1 without=()
  once conda_environment compilers gxx_impl_linux-{64,aarch64}=15 sysroot_linux-{64,aarch64}=2.28
  # conda's GCC makes every program look for libraries in its own folder, which users do not have.
  sed -i 's/%{!static:-rpath [^}]*}//' "$WHEEL_TOOLS"/compilers/lib/gcc/*/*/specs
  once debian_sources fmtlib highway libarchive nlohmann-json3 yaml-cpp zlib
  # zlib's CMake file names this one, which Debian removes and only Windows uses.
  install -D /dev/null "$sources/zlib/win32/zlib1.rc"
  once static_library zlib "$arch" LICENSE -DZLIB_BUILD_EXAMPLES=OFF
  # Amble reads ZIP, tar and gzip, and writes ZIP.
  without=(-DENABLE_{OPENSSL,LIBB2,LZ4,LZMA,ZSTD,BZip2,LIBXML2,EXPAT,PCREPOSIX,PCRE2POSIX}=OFF
    -DENABLE_{ICONV,ACL,XATTR,TAR,CPIO,CAT,UNZIP,TEST,WERROR}=OFF)
  once static_library libarchive "$arch" COPYING "${without[@]}"
  # yaml-cpp 0.8 counts on a header that GCC 15 no longer includes unasked.
  once static_library yaml-cpp "$arch" LICENSE -DYAML_CPP_BUILD_{TESTS,TOOLS,CONTRIB}=OFF \
    -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG -w -include cstdint"
  once static_library highway "$arch" LICENSE-BSD3 -DHWY_ENABLE_{CONTRIB,EXAMPLES,TESTS}=OFF
  # Of the part that is left out, which takes long to build, the kernels use one header.
  install -D --compare --mode 644 -t "$WHEEL_TOOLS/$arch/include/hwy/contrib/math" \
    "$sources/highway/hwy/contrib/math/math-inl.h"
  once static_library fmtlib "$arch" LICENSE.rst -DFMT_{TEST,DOC}=OFF
  once static_library nlohmann-json3 "$arch" LICENSE.MIT -DJSON_BuildTests=OFF
  once conda_environment cli11 cli11=2.7
  once cli11_headers "$arch"
}

# These two only read and check graphs, and -O1 builds them in half the time.
build_compiler_libraries() {
  local quickly=-DCMAKE_CXX_FLAGS_RELEASE="-O1 -DNDEBUG -w"
  once conda_environment protoc libprotobuf=3.21.12
  once debian_sources protobuf
  once onnx_source 1.22.0
  once onnxruntime_library 1.24.2
  once static_library protobuf x86_64 LICENSE "$quickly" \
    -Dprotobuf_{BUILD_TESTS,BUILD_PROTOC_BINARIES,WITH_ZLIB}=OFF
  once static_library onnx x86_64 LICENSE "$quickly" -DONNX_USE_UNITY_BUILD=ON \
    -DProtobuf_PROTOC_EXECUTABLE="$WHEEL_TOOLS/protoc/bin/protoc" \
    -DCMAKE_FIND_PACKAGE_PREFER_CONFIG=ON
}
