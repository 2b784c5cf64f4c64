#!/usr/bin/env bash
# Builds cohort_torch's wheel, installs it outside the checkout, and runs its tests from there.
# `test_python.sh PYTHON` uses that interpreter's PyTorch, transformers and scikit-build-core.
set -euo pipefail
cd "$(dirname "$0")/../.."
readonly python=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# The build folder lies beside the presets', so that ccache finds the kernels that they compiled.
"$python" -m pip wheel --quiet --no-deps --no-index --no-build-isolation --wheel-dir "$scratch" \
  -C build-dir=build/python -C cmake.define.COHORT_WERROR=ON .
"$python" -m pip install --quiet --no-deps --no-index --target "$scratch/site" "$scratch"/*.whl

cp python/test/*.py benchmark/models/*.py "$scratch"
# shellcheck disable=SC2016 # These backquotes are Markdown's.
sed -n '/^```python/,/^```$/{/^```/!p}' README.md >"$scratch/readme.py"
cd "$scratch"
export PYTHONPATH=$scratch/site HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1
"$python" readme.py | grep 'Their eager calls: 1 on cohort'
# Compiled graphs hold what an earlier build of the operators traced to.
export TORCHINDUCTOR_CACHE_DIR=$scratch/inductor
# shellcheck disable=SC2016 # The inner shell expands these.
printf '%s\n' *_test.py | xargs -P "$(nproc)" -I{} sh -c \
  '"$0" -B -m unittest "$1" >"$1.log" 2>&1 && echo "$1: $(tail -n 1 "$1.log")" || { cat "$1.log"; exit 1; }' \
  "$python" {}
