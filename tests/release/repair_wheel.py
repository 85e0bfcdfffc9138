"""Bundles a wheel's libraries, lists their licences, and fails if one is GPL.

python repair_wheel.py WHEEL FOLDER PREFIX...

Libraries come from the first of the conda PREFIXes that has them.
"""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import auditwheel
from elftools.elf.elffile import ELFFile


def packages_by_library(prefixes):
    owners = {}
    for prefix in reversed(prefixes):
        for record in (prefix / "conda-meta").glob("*.json"):
            package = json.loads(record.read_text())
            for file in package["files"]:
                owners[Path(file).name] = package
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


@contextlib.contextmanager
def unpacked(wheel):
    """Yields the wheel's files as a folder, and packs them again."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["wheel", "unpack", "--dest", folder, wheel], check=True)
        (tree,) = Path(folder).iterdir()
        yield tree
        subprocess.run(["wheel", "pack", "--dest-dir", wheel.parent, tree], check=True)


def forget_search_paths(tree):
    """They name the environment that built the wheel, and would outrank the PREFIXes."""
    binaries = [*tree.rglob("*.so"), tree / "amble" / "bin" / "amble"]
    subprocess.run(["patchelf", "--remove-rpath", *binaries], check=True)


def weaken_unique_symbols(library):
    """The loader shares unique symbols across the process, so the bundled libstdc++ and the
    system's would mix up their locale facets."""
    unique, weak = 10, 2
    content = bytearray(library.read_bytes())
    symbols = ELFFile(io.BytesIO(content)).get_section_by_name(".dynsym")
    start = symbols["sh_offset"]
    for info in range(start + 4, start + symbols["sh_size"], symbols["sh_entsize"]):
        if content[info] >> 4 == unique:
            content[info] = weak << 4 | content[info] & 15
    library.write_bytes(content)


def bundled_packages(tree, prefixes):
    owners = packages_by_library(prefixes)
    libraries = [re.sub("-[0-9a-f]{8}", "", path.name) for path in (tree / "amble.libs").iterdir()]
    return {owners[name]["name"]: owners[name] for name in libraries}


def add_licence_texts(tree, packages):
    """conda keeps the texts in its cache. A package with none gets its licence's name alone."""
    (metadata,) = tree.glob("*.dist-info")
    for name, package in packages.items():
        folder = metadata / "licenses" / "bundled" / name
        folder.mkdir(parents=True)
        (folder / "NOTICE.txt").write_text(f"{name} {package['version']}: {package['license']}\n")
        for texts in Path(package["extracted_package_dir"]).glob("*/licenses"):
            shutil.copytree(texts, folder, dirs_exist_ok=True)


def main(wheel, folder, *prefixes):
    bundle_the_cxx_runtime()
    with unpacked(wheel) as tree:
        forget_search_paths(tree)
    search = os.pathsep.join(str(prefix / "lib") for prefix in prefixes)
    # conda's start-up code marks programs as x86-64-v2.
    command = ["auditwheel", "repair", "--disable-isa-ext-check", "--wheel-dir", folder, wheel]
    subprocess.run(command, check=True, env=os.environ | {"AUDITWHEEL_LD_LIBRARY_PATH": search})
    (repaired,) = folder.glob("amble-*.whl")
    with unpacked(repaired) as tree:
        for library in (tree / "amble.libs").glob("libstdc++*"):
            weaken_unique_symbols(library)
        packages = bundled_packages(tree, prefixes)
        add_licence_texts(tree, packages)
    print(f"{repaired.name}: {repaired.stat().st_size / 1e6:.0f} MB")
    print(*(f"  {name}: {packages[name]['license']}" for name in sorted(packages)), sep="\n")
    assert packages
    assert not [name for name, package in packages.items() if is_gpl(package["license"])]


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
