# Runs before project(). A compiler named by CXX or CMAKE_CXX_COMPILER always wins.
if(NOT COHORT_BACKEND MATCHES "^(hip|cuda|emulator)$")
  message(FATAL_ERROR "COHORT_BACKEND is '${COHORT_BACKEND}'; it must be hip, cuda or emulator")
endif()

include(${CMAKE_CURRENT_LIST_DIR}/find_rocm.cmake)

# CUDA keeps the system's compiler: nvcc needs it for host code, and one program should have one ABI.
if(NOT COHORT_BACKEND STREQUAL "cuda" AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  set(cohort_clang_name clang++-22)
  if(COHORT_BACKEND STREQUAL "hip")
    set(cohort_clang_name clang++-23)  # The first whose code for gfx1250 is right.
  endif()
  find_program(cohort_clang ${cohort_clang_name} NO_CACHE
               HINTS ${CMAKE_CURRENT_LIST_DIR}/../.deps/clang-23/usr/bin)
  if(COHORT_ROCM_ROOT AND (COHORT_BACKEND STREQUAL "hip" OR NOT cohort_clang))
    set(cohort_clang ${COHORT_ROCM_ROOT}/llvm/bin/clang++)
  endif()
  if(NOT cohort_clang AND SKBUILD AND COHORT_BACKEND STREQUAL "hip")
    message(FATAL_ERROR "This PyTorch is for ROCm, whose compiler is missing. Install ROCm 6.4 or later, "
                        "or set ROCM_PATH")
  elseif(NOT cohort_clang AND SKBUILD)
    message(FATAL_ERROR "Found neither ${cohort_clang_name} nor ROCm. With a CPU build of PyTorch, "
                        "cohort runs on its emulator, which needs Clang 19 or later and Boost.Context: "
                        "on Debian, install clang-22 and libboost-context-dev. CXX may name another Clang")
  elseif(NOT cohort_clang)
    message(FATAL_ERROR "Found neither ${cohort_clang_name} nor ROCm; `./dev build PRESET` installs them")
  endif()
  set(CMAKE_CXX_COMPILER ${cohort_clang})
endif()

find_program(COHORT_CCACHE ccache)
if(COHORT_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let presets, and clones elsewhere, share objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR} ${COHORT_CCACHE})
endif()
