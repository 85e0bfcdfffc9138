"""Makes `import amble` load the folder amble_host. The distribution amble-host has it as amble.py.

pip cannot be told that two distributions conflict, and uninstalling one deletes any file that both
have. So these two share no module. Python prefers the full distribution's folder `amble` to this
file, and finds this file again when that distribution is removed.
"""

import importlib
import importlib.util
import sys
from pathlib import Path

_spec = importlib.util.spec_from_file_location(
    "amble", Path(__file__).with_name("amble_host") / "__init__.py"
)
assert _spec is not None and _spec.loader is not None
sys.modules["amble"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules["amble"])

if __name__ == "__main__":
    importlib.import_module("amble.__main__").main()
