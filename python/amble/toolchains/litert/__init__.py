"""Google's LiteRT, which was TensorFlow Lite: a device, and a toolchain that writes its files."""
