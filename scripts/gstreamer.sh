# Sets GStreamer up for the checkout. Source it after environment.sh.

stock_plugins="$state/gstreamer"

# The registry is a cache of what the plug-ins hold, which would otherwise go in the home folder.
export GST_PLUGIN_PATH="$root/build/default/lib/gstreamer-1.0:$stock_plugins${GST_PLUGIN_PATH:+:$GST_PLUGIN_PATH}"
export GST_REGISTRY="$root/build/default/gstreamer-registry.bin"

# Unpacks two files of a package of Debian 13, from the mirror that this machine's apt uses. apt
# keeps its lists in `scratch`, so nothing on the machine changes.
unpack_debian_plugins() {
  local scratch=$1 mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 2>/dev/null |
    grep -E '/debian/?$' | sed -n 1p) || return
  mkdir -p "$scratch/lists/partial" "$scratch/plugins"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" \
    >"$scratch/sources.list"
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$scratch/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o Dir::State::Status=/dev/null)
  "${apt[@]}" update && (cd "$scratch" && "${apt[@]}" download gstreamer1.0-plugins-bad) &&
    dpkg-deb --fsys-tarfile "$scratch"/*.deb |
    tar --extract --directory "$scratch/plugins" --wildcards --transform 's|.*/||' \
      '*/libgstanalyticsoverlay.so' '*/libgstopenh264.so' &&
    mv "$scratch/plugins" "$stock_plugins"
}

# conda-forge builds gst-plugins-bad without objectdetectionoverlay and the H.264 codec. Debian's
# builds of them load into conda-forge's GStreamer. All else works without them.
install_stock_plugins() {
  [[ ! -d "$stock_plugins" ]] || return 0
  local scratch
  scratch=$(mktemp -d)
  echo "dev: installing GStreamer's overlay and H.264 codec from Debian into .dev/gstreamer" >&2
  if ! unpack_debian_plugins "$scratch" >"$scratch/log" 2>&1; then
    cat "$scratch/log" >&2
    echo "dev: that needs Debian's apt, so going on without them; see docs/reference/gstreamer.md" >&2
  fi
  rm -rf "$scratch"
}
