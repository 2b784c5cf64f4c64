#!/usr/bin/env bash
# lint.sh LINTER runs one linter over every file that git does not ignore; `format` rewrites them.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:$PWD/.deps/ruff/bin

# on_files PATTERN COMMAND...
on_files() {
  local file files=()
  while IFS= read -rd '' file; do
    [[ $file =~ $1 && -f $file ]] && files+=("$file")
  done < <(git ls-files -z --cached --others --exclude-standard)
  if ((${#files[@]} == 0)); then
    echo "lint: git lists no files that match $1; the linters need a git checkout" >&2
    return 1
  fi
  "${@:2}" "${files[@]}"
}

require_ruff() {
  command -v ruff >/dev/null && return
  echo "lint: ruff is not installed, so it did not run; 'pipx install ruff' provides it" >&2
  [[ -z ${CI:-} ]] # Only CI must have it.
  exit
}

mypy_without_tests() {
  local file files=()
  for file; do [[ $file == */test/* ]] || files+=("$file"); done
  mypy "${files[@]}"
}

readonly cpp='\.(h|hpp|cpp|hip)$'
case $1 in
  clang-format) on_files "$cpp" clang-format-22 --dry-run --Werror ;;
  clang-tidy) on_files '\.(cpp|hip)$' python3 cmake/scripts/tidy.py --presets "${@:2}" -- ;;
  shellcheck) on_files '^(dev|\.ci/run|.*\.sh)$' shellcheck ;;
  mypy) on_files '^(benchmark|cmake|python)/.*\.py$' mypy_without_tests ;;
  ruff)
    require_ruff
    status=0
    ruff check || status=1
    ruff format --check || status=1
    exit $status
    ;;
  format)
    on_files "$cpp" clang-format-22 -i
    require_ruff
    ruff check --quiet --select I --fix
    ruff format
    ;;
  *) echo "lint: unknown linter '$1'" >&2 && exit 2 ;;
esac
