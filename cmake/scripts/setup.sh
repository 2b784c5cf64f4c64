#!/usr/bin/env bash
# Installs what is missing for each argument: a preset's name, `tests`, `python`, `lint` or
# `compilers`.
# Tools come from the system's packages. What those lack is unpacked under .deps/ from newer Debian
# suites or conda-forge, and never installed into the system.
set -euo pipefail
cd "$(dirname "$0")/../.."

deps=$(realpath -m .deps)
readonly deps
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

# apt-get or apt-cache on the open suites, with all state private and nothing counted as installed.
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

# open_suites SUITE...
open_suites() {
  command -v apt-get >/dev/null || die "install ROCm $rocm_minimum or later, or set ROCM_PATH"
  [[ -n $(debian_mirror) ]] || as_root apt-get update -qq || true
  local mirror suite
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die "apt knows no Debian mirror; install ROCm $rocm_minimum or later"
  mkdir -p "$deps/apt/lists/partial" "$deps/apt/cache/archives/partial"
  for suite; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$deps/apt/sources.list"
  suite_apt apt-get update -qq
}

open_rocm_suite() {
  open_suites forky
  local version
  version=$(suite_apt apt-cache show libamdhip64-dev | sed -n 's/^Version: //p')
  dpkg --compare-versions "$version" ge $rocm_minimum ||
    die "Debian forky offers HIP $version; $rocm_minimum or later is needed"
}

# The newest package of the suite whose name matches: names carry version numbers that move on.
newest_package() {
  suite_apt apt-cache search --names-only "$1" | cut -d' ' -f1 | sort -V | tail -n 1
}

# Prints PACKAGE=VERSION for the packages and all that they need, down to the C library.
with_dependencies() {
  suite_apt apt-get install --simulate --no-install-recommends "$@" |
    awk '$1 == "Inst" { print $2 "=" substr($3, 2) }'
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
  open_rocm_suite
  unpack "$deps/apt/rocprim" librocprim-dev
  mv "$deps/apt/rocprim/usr" "$deps/rocprim"
}

# A library with a search path of its own would not use its program's, and so miss what it needs.
clear_search_paths() {
  install_packages patchelf
  find "$1" -type f \( -name 'libLLVM*.so.*' -o -name 'libclang-cpp.so.*' \) \
    -exec patchelf --remove-rpath {} +
}

fetch_hip() {
  if [[ ! -d $deps/hip ]]; then
    echo "setup: unpacking HIP into .deps/hip"
    open_rocm_suite
    local runtime
    # Debian 12's C library is too old for the runtime.
    mapfile -t runtime < <(with_dependencies "$(newest_package '^libamdhip64-[0-9]+$')")
    unpack "$deps/apt/hip" "${runtime[@]}" libamdhip64-dev \
      "$(newest_package '^rocm-device-libs(-[0-9]+)?$')"
    mv "$deps/apt/hip/usr" "$deps/hip"
  fi
  # The runtime loads LLVM to read code objects, and without it finds no device.
  clear_search_paths "$deps/hip/lib"
}

# install_tools NAME PACKAGE...: unpacks into .deps/NAME. LLVM's programs and hipcc are pointed at
# the C library among the packages, so they run where they lie, with no chroot and no privileges.
install_tools() {
  local root=$deps/$1 staged=$deps/apt/$1 triplet loader file
  install_packages patchelf
  unpack "$staged" "${@:2}"
  triplet=$(g++ -print-multiarch)
  loader=$(basename "$staged/usr/lib/$triplet"/ld-linux-*.so.*)
  for file in "$staged"/usr/lib/llvm-*/bin/* "$staged"/usr/bin/hip{cc,config}; do
    if [[ -L $file ]] || ! patchelf --print-interpreter "$file" &>/dev/null; then continue; fi
    patchelf --set-interpreter "$root/usr/lib/$triplet/$loader" "$file"
    patchelf --force-rpath --set-rpath "$root/usr/lib/$triplet" "$file"
  done
  clear_search_paths "$staged/usr/lib"
  mv "$staged" "$root"
}

# It comes without sid's headers, and so compiles against the system's C and C++ libraries.
fetch_clang_23() {
  [[ ! -d $deps/clang-23 ]] || return 0
  echo "setup: unpacking clang 23 into .deps/clang-23"
  open_suites sid
  local libraries
  mapfile -t libraries < <(with_dependencies libclang-cpp23 lld-23 llvm-23)
  install_tools clang-23 "${libraries[@]}" clang-23 clang-tools-23 libclang-common-23-dev
}

fetch_rocm_7() {
  [[ ! -d $deps/rocm-7 ]] || return 0
  echo "setup: unpacking ROCm 7 into .deps/rocm-7"
  open_suites sid experimental
  local rocm
  mapfile -t rocm < <(with_dependencies --target-release experimental hipcc librocprim-dev)
  install_tools rocm-7 "${rocm[@]}"
}

# from_conda NAME PACKAGE...: installs into .deps/NAME, if this machine has micromamba.
from_conda() {
  if [[ ! -d $deps/$1/bin ]] && command -v micromamba >/dev/null; then
    echo "setup: installing $1 into .deps/$1"
    micromamba create --quiet --yes --prefix "$deps/$1" --channel conda-forge "${@:2}"
  fi
}

# Debian has no clang 20, and no device libraries that 19 can read.
fetch_older_clangs() {
  from_conda clang-19 clang-19 clang-tools=19 lld=19 llvm-tools=19 rocm-device-libs=6.4
  from_conda clang-20 clang-20 lld=20 llvm-tools=20
  from_conda clang-21 clang-21 lld=21 llvm-tools=21
}

# Debian 12 has no ruff. Any on PATH will do; failing that, conda-forge's.
fetch_ruff() { command -v ruff >/dev/null || from_conda ruff ruff; }

fetch_pytorch() {
  from_conda torch python=3.12 'pytorch=2.13=cpu*' transformers=5.17 accelerate scikit-build-core pip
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
    hip) fetches+=(fetch_rocprim fetch_hip fetch_clang_23) ;;
    cuda | compilers | python) ;;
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
  for fetch in "${fetches[@]}"; do "$fetch"; done
fi
[[ " $* " != *" lint "* ]] || fetch_ruff
[[ " $* " != *" python "* ]] || fetch_pytorch
if [[ " $* " == *" compilers "* ]]; then
  for fetch in fetch_{rocprim,hip,clang_23,rocm_7,older_clangs}; do "$fetch"; done
fi
