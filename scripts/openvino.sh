# Builds the OpenVINO plug-in against Intel's package from PyPI. Source it after environment.sh.

openvino="$state/openvino"
openvino_source="$root/plugins/openvino"

# The copy of requirements.txt is made last, so an interrupted installation starts again.
install_openvino() {
  cmp --silent "$openvino_source/requirements.txt" "$openvino/installed.txt" && return
  echo "dev: installing OpenVINO into .dev/openvino (about 200 MB, once)" >&2
  rm -rf "$openvino" "$root/build/openvino"
  python -m pip install --quiet --no-deps --root-user-action=ignore --target "$openvino" \
    --requirement "$openvino_source/requirements.txt" >&2
  cp "$openvino_source/requirements.txt" "$openvino/installed.txt"
}

# The plug-in goes where the `amble` of ./dev looks for it.
build_openvino() {
  exclusively install_openvino
  if [[ ! -f "$root/build/openvino/build.ninja" ]]; then
    exclusively cmake -S "$openvino_source" -B "$root/build/openvino" -G Ninja --log-level=WARNING \
      -DCMAKE_BUILD_TYPE=Release -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DOpenVINO_DIR="$openvino/openvino/cmake" \
      -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$root/build/default/lib" >&2
  fi
  build_folder openvino
}
