"""Bundles a wheel's libraries, lists their licences, and fails if one is GPL.

python repair_wheel.py WHEEL FOLDER PREFIX...

Libraries come from the first of the conda PREFIXes that has them.
"""

import io
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import auditwheel
from elftools.elf.elffile import ELFFile


def packages_by_library(prefixes):
    owners = {}
    for prefix in reversed(prefixes):
        for record in (prefix / "conda-meta").glob("*.json"):
            package = json.loads(record.read_text())
            for file in package["files"]:
                owners[Path(file).name] = (package["name"], package["license"])
    return owners


def is_gpl(licence):
    """GCC's exception lets any program link its run-time libraries."""
    return re.search(r"(?<!L)GPL", licence) and "GCC-exception" not in licence


def bundle_the_cxx_runtime():
    """conda's libraries need a newer libstdc++ than most systems have, but auditwheel expects the
    system's. This edits the policies of the throw-away auditwheel that runs the script."""
    path = Path(auditwheel.__file__).parent / "policy" / "manylinux-policy.json"
    policies = json.loads(path.read_text())
    for policy in policies:
        bundled = ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1")
        policy["lib_whitelist"] = [lib for lib in policy["lib_whitelist"] if lib not in bundled]
        for versions in policy["symbol_versions"].values():
            for family in ("CXXABI", "GCC", "GLIBCXX", "ZLIB"):
                versions.pop(family, None)
    path.write_text(json.dumps(policies))


def forget_search_paths(wheel):
    """They name the environment that built the wheel, and would outrank the PREFIXes."""
    subprocess.run(["wheel", "unpack", "--dest", "unpacked", wheel], check=True)
    (tree,) = Path("unpacked").iterdir()
    binaries = [*tree.rglob("*.so"), tree / "amble" / "bin" / "amble"]
    subprocess.run(["patchelf", "--remove-rpath", *binaries], check=True)
    subprocess.run(["wheel", "pack", "--dest-dir", wheel.parent, tree], check=True)


def private_copy(library):
    """Returns the folder of a copy whose unique symbols are weak. The loader shares unique symbols
    across the process, so two copies of libstdc++ would mix up their locale facets."""
    unique, weak = 10, 2
    content = bytearray(library.read_bytes())
    symbols = ELFFile(io.BytesIO(content)).get_section_by_name(".dynsym")
    start = symbols["sh_offset"]
    for info in range(start + 4, start + symbols["sh_size"], symbols["sh_entsize"]):
        if content[info] >> 4 == unique:
            content[info] = weak << 4 | content[info] & 15
    folder = Path("private").absolute()
    folder.mkdir()
    (folder / library.name).write_bytes(content)
    return folder


def main(wheel, folder, *prefixes):
    bundle_the_cxx_runtime()
    forget_search_paths(wheel)
    folders = [prefix / "lib" for prefix in prefixes]
    search = os.pathsep.join(map(str, [private_copy(folders[0] / "libstdc++.so.6"), *folders]))
    # conda's start-up code marks programs as x86-64-v2.
    command = ["auditwheel", "repair", "--disable-isa-ext-check", "--wheel-dir", folder, wheel]
    subprocess.run(command, check=True, env=os.environ | {"AUDITWHEEL_LD_LIBRARY_PATH": search})
    (repaired,) = folder.glob("amble-*.whl")
    owners = packages_by_library(prefixes)
    with zipfile.ZipFile(repaired) as archive:
        files = [Path(name) for name in archive.namelist()]
    bundled = [re.sub("-[0-9a-f]{8}", "", f.name) for f in files if f.parent.name == "amble.libs"]
    packages = sorted({owners[name] for name in bundled})
    print(f"{repaired.name}: {repaired.stat().st_size / 1e6:.0f} MB")
    print(*(f"  {name}: {licence}" for name, licence in packages), sep="\n")
    assert packages
    assert not [name for name, licence in packages if is_gpl(licence)]


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
