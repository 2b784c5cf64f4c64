if(NOT COHORT_BACKEND STREQUAL "emulator")
  return()
endif()

set(family cdna)
if(COHORT_EMULATED_TARGET STREQUAL "gfx1250")
  set(family gfx1250)
endif()

cohort_add_test(emulator_test
  checks_test.hip convert_test.hip gemm_test.hip lanes_test.hip runtime_test.hip
  ${family}_copies_test.hip ${family}_layouts_test.hip
  LABELS sanitize)
