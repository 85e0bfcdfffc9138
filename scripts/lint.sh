# Checks the named files, or every file of the project. Run it through `./dev lint`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

files() {
  git ls-files --cached --others --exclude-standard -- "${selection[@]}" | grep -E "$1" || true
}

selection=("$@")
files '\.(h|c|cc)$' | xargs -r clang-format --dry-run --Werror
files '\.pyi?$' | xargs -r ruff format --check --quiet
files '\.pyi?$' | xargs -r ruff check --quiet
files '\.pyi?$' | { grep -v '^tests/' || true; } | xargs -r mypy --no-error-summary
# GCC searches the environment's headers unasked, so the compile commands do not name them.
files '\.(c|cc)$' | { grep -v '^plugins/openvino/' || true; } |
  xargs -r python scripts/units_of.py build/default |
  xargs -r -d '\n' -n 1 -P "$(nproc)" clang-tidy --quiet -p build/default \
    --extra-arg="-isystem$CMAKE_PREFIX_PATH/include" --extra-arg=-Wno-unknown-warning-option
files '^plugins/openvino/.*\.c$' | xargs -r clang-tidy --quiet -p build/openvino
echo "lint: clean"
