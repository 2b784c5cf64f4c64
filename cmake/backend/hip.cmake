# .hip sources become one fat binary on the HIP runtime. Clang compiles them through CMake's CXX
# rules, because CMake's HIP language insists on the layout of a whole ROCm installation.
include(${CMAKE_CURRENT_LIST_DIR}/rocprim.cmake)

set(cohort_hip_language CXX)
set(cohort_hip_options -xhip -isystem${COHORT_ROCPRIM_INCLUDE_DIR} $<$<CONFIG:>:-O3>)
if(COHORT_ROCM_ROOT)
  list(APPEND cohort_hip_options --rocm-path=${COHORT_ROCM_ROOT})
  find_library(COHORT_HIP_RUNTIME amdhip64 PATHS ${COHORT_ROCM_ROOT}/lib NO_DEFAULT_PATH REQUIRED)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/unpacked_hip.cmake)
endif()
target_link_libraries(cohort_backend INTERFACE ${COHORT_HIP_RUNTIME})

# Where the compiler's own llvm-objdump and its kin are, for the tests that read machine code.
file(REAL_PATH ${CMAKE_CXX_COMPILER} cohort_real_compiler)
cmake_path(GET cohort_real_compiler PARENT_PATH COHORT_LLVM_BIN)

include(${CMAKE_CURRENT_LIST_DIR}/amd_targets.cmake)
set(GPU_TARGETS gfx942 gfx950 gfx1250 CACHE STRING "The AMD targets in the fat binary")
cohort_choose_amd_targets(GPU_TARGETS cohort_hip_definitions ${CMAKE_CXX_COMPILER})
foreach(target IN LISTS GPU_TARGETS)
  list(APPEND cohort_hip_options --offload-arch=${target})
endforeach()
