# cohort as other projects use it, from scratch folders outside the checkout.
set(environment CMAKE_COMMAND=${CMAKE_COMMAND} CXX=${CMAKE_CXX_COMPILER})

if(COHORT_BACKEND STREQUAL "emulator" AND NOT COHORT_SANITIZE)
  if(COHORT_CCACHE)
    list(APPEND environment CMAKE_CXX_COMPILER_LAUNCHER=${COHORT_CCACHE})
  endif()
  cohort_add_script_test(package emulator LABELS host ENVIRONMENT ${environment})
elseif(COHORT_BACKEND STREQUAL "cuda")
  cohort_add_script_test(package cuda LABELS cross
    ENVIRONMENT ${environment} CUDACXX=${CMAKE_CUDA_COMPILER})
elseif(COHORT_BACKEND STREQUAL "hip")
  # What hipcc would add: where this machine's HIP is, and one target.
  set(options ${cohort_hip_options})
  list(FILTER options EXCLUDE REGEX "^(\\$<|--offload-arch)")
  list(GET GPU_TARGETS 0 target)
  list(JOIN options "|" options)
  get_property(link_options TARGET cohort_backend PROPERTY INTERFACE_LINK_OPTIONS)
  list(TRANSFORM link_options REPLACE "^LINKER:" "-Wl,")
  cmake_path(GET COHORT_HIP_RUNTIME PARENT_PATH runtime_folder)
  list(APPEND link_options ${COHORT_HIP_RUNTIME} -Wl,-rpath,${runtime_folder})
  list(JOIN link_options "|" link_options)
  cohort_add_script_test(package hip LABELS cross
    ENVIRONMENT ${environment} HIP_TARGET=${target} HIP_OPTIONS=${options}
                HIP_LINK_OPTIONS=${link_options})
endif()
