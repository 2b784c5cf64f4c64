find_path(COHORT_ROCPRIM_INCLUDE_DIR rocprim/rocprim_version.hpp
          PATHS ${COHORT_ROCM_ROOT} ${cohort_deps}/rocprim PATH_SUFFIXES include NO_DEFAULT_PATH
          DOC "The folder that holds rocprim/")
if(NOT COHORT_ROCPRIM_INCLUDE_DIR AND SKBUILD AND COHORT_BACKEND STREQUAL "emulator")
  set(COHORT_ROCPRIM_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/library/emulator/stand_ins)
elseif(NOT COHORT_ROCPRIM_INCLUDE_DIR)
  message(FATAL_ERROR "Found no rocPRIM. Install it with ROCm, or let `./dev build PRESET` fetch it")
endif()
