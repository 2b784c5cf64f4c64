#!/usr/bin/env bash
# Installs what is missing for each argument: a preset's name, `tests` or `lint`.
# Tools come from the system's packages. Without an installed ROCm, HIP and rocPRIM are unpacked
# under .deps/ from a newer Debian suite, and never installed into the system.
set -euo pipefail
cd "$(dirname "$0")/../.."

readonly deps=$PWD/.deps
readonly rocm_suite=forky
readonly rocm_minimum=6.4

die() {
  echo "setup: $*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "not root and no sudo; have an administrator run: $*"
  fi
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "setup: not a Debian system; assuming the equivalents of: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "setup: installing ${missing[*]}"
  # One unreachable third-party source must not stop us; a package we need still fails below.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# apt-get or apt-cache on the ROCm suite, with all state private and nothing counted as installed.
suite_apt() {
  "$1" -o Dir::Etc::SourceList="$deps/apt/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
    -o APT::Default-Release= \
    -o Dir::State::Lists="$deps/apt/lists" -o Dir::State::status=/dev/null \
    -o Dir::Cache="$deps/apt/cache" -o Dir::Cache::pkgcache=pkgcache.bin \
    -o Acquire::Languages=none -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true "${@:2}"
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands the field.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Created-By: Packages' | sed -n 1p
}

open_suite() {
  [[ ! -d $deps/apt ]] || return 0
  command -v apt-get >/dev/null || die "install ROCm $rocm_minimum or later, or set ROCM_PATH"
  [[ -n $(debian_mirror) ]] || as_root apt-get update -qq || true
  local mirror version
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die "apt knows no Debian mirror; install ROCm $rocm_minimum or later"
  mkdir -p "$deps/apt/lists/partial" "$deps/apt/cache/archives/partial"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $rocm_suite main" \
    >"$deps/apt/sources.list"
  suite_apt apt-get update -qq
  version=$(suite_apt apt-cache show libamdhip64-dev | sed -n 's/^Version: //p')
  dpkg --compare-versions "$version" ge $rocm_minimum ||
    die "Debian $rocm_suite offers HIP $version; $rocm_minimum or later is needed"
}

# The newest package of the suite whose name matches: names carry version numbers that move on.
newest_package() {
  suite_apt apt-cache search --names-only "$1" | cut -d' ' -f1 | sort -V | tail -n 1
}

# unpack FOLDER PACKAGE...
unpack() {
  local archive
  mkdir -p "$1"
  (cd "$1" && suite_apt apt-get download -qq "${@:2}")
  for archive in "$1"/*.deb; do
    dpkg -x "$archive" "$1"
    rm "$archive"
  done
}

fetch_rocprim() {
  [[ ! -d $deps/rocprim ]] || return 0
  echo "setup: unpacking rocPRIM into .deps/rocprim"
  open_suite
  unpack "$deps/apt/rocprim" librocprim-dev
  mv "$deps/apt/rocprim/usr" "$deps/rocprim"
}

fetch_hip() {
  [[ ! -d $deps/hip ]] || return 0
  echo "setup: unpacking HIP into .deps/hip"
  open_suite
  local runtime
  # The runtime comes with all it needs, down to the C library: Debian 12's is too old for it.
  mapfile -t runtime < <(suite_apt apt-get install --simulate --no-install-recommends \
    "$(newest_package '^libamdhip64-[0-9]+$')" | awk '$1 == "Inst" { print $2 }')
  unpack "$deps/apt/hip" "${runtime[@]}" libamdhip64-dev \
    "$(newest_package '^rocm-device-libs(-[0-9]+)?$')"
  mv "$deps/apt/hip/usr" "$deps/hip"
}

# Debian 12 has no ruff. Any on PATH will do; failing that, conda-forge's.
fetch_ruff() {
  if ! command -v ruff >/dev/null && [[ ! -x $deps/ruff/bin/ruff ]] &&
    command -v micromamba >/dev/null; then
    echo "setup: installing ruff into .deps/ruff"
    micromamba create --quiet --yes --prefix "$deps/ruff" --channel conda-forge ruff
  fi
}

emulator=(clang-22 libboost-context-dev)
packages=()
fetches=()
command -v cmake >/dev/null || packages+=(cmake)
command -v ninja >/dev/null || packages+=(ninja-build)
command -v g++ >/dev/null || packages+=(g++)
for need; do
  case $need in
    emu-gfx942 | emu-gfx950 | emu-gfx1250) packages+=("${emulator[@]}") fetches+=(fetch_rocprim) ;;
    emu-sanitize) packages+=("${emulator[@]}" libclang-rt-22-dev llvm-22) fetches+=(fetch_rocprim) ;;
    hip) fetches+=(fetch_rocprim fetch_hip) ;;
    cuda) ;;
    tests)
      packages+=(ccache libgtest-dev libgmock-dev libbenchmark-dev nlohmann-json3-dev python3-numpy)
      ;;
    lint) packages+=(git clang-format-22 clang-tidy-22 shellcheck mypy) ;;
    *) die "unknown preset '$need'; ./dev help lists them" ;;
  esac
done

mkdir -p "$deps"
exec 9>"$deps/lock"
flock 9
rm -rf "$deps/apt"
trap 'rm -rf "$deps/apt"' EXIT

install_packages "${packages[@]}"
installed_rocm=$(cmake -P cmake/find_rocm.cmake 2>&1)
if [[ -z $installed_rocm ]]; then
  [[ " $* " != *" hip "* ]] || install_packages clang-22 clang-tools-22 lld-22 llvm-22
  for fetch in "${fetches[@]}"; do "$fetch"; done
fi
[[ " $* " != *" lint "* ]] || fetch_ruff
