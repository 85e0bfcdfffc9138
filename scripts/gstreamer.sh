# Sets GStreamer up for the checkout. Source it after environment.sh.

stock_plugins="$state/gstreamer"

# The registry is a cache of what the plug-ins hold, which would otherwise go in the home folder.
export GST_PLUGIN_PATH="$root/build/default/lib/gstreamer-1.0:$stock_plugins${GST_PLUGIN_PATH:+:$GST_PLUGIN_PATH}"
export GST_REGISTRY="$root/build/default/gstreamer-registry.bin"

# Unpacks two files of a package of Debian 13.
unpack_debian_plugins() {
  local scratch=$1
  mkdir -p "$scratch/plugins"
  debian_13_apt "$scratch" deb download gstreamer1.0-plugins-bad &&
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
