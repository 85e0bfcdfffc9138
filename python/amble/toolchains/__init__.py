"""Vendors' compilers and runtimes that exist only as Python packages, a folder for each."""

# The devices that come with Amble, as entry points name them. Each is imported when it is opened.
DEVICES = {
    "litert": "amble.toolchains.litert.device:Device",
    "rknn": "amble.toolchains.rknn.device:Device",
}
