"""Scores a model's results against labelled photos, for `amble.evaluate` and `amble eval`.

`evaluation.py` has the steps in order. The command runs the model itself, and reaches them through
`serve.py`. They need pycocotools and Pillow, so nothing here is imported until it is used.
"""

from importlib.util import find_spec

from amble._errors import Error


def require_packages() -> None:
    modules = {"pycocotools": "pycocotools", "pillow": "PIL"}
    if missing := [package for package, module in modules.items() if find_spec(module) is None]:
        raise Error(
            f"evaluating needs {' and '.join(missing)}; run `pip install {' '.join(missing)}`",
            "unsupported",
        )
