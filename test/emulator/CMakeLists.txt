if(NOT COHORT_BACKEND STREQUAL "emulator")
  return()
endif()

cohort_add_test(emulator_test gemm_test.hip LABELS sanitize)
