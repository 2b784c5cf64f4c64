# Tests of the project as a whole: its layers, its machine code and the guards of its build.
cohort_add_script_test(project layers LABELS host)
if(COHORT_BACKEND STREQUAL "emulator")
  return()
endif()

cohort_label_targets(cross quickstart)
cohort_add_script_test(project no_device LABELS cross
  ENVIRONMENT "COHORT_NO_DEVICE_REGEX=${COHORT_NO_DEVICE_REGEX}")

cohort_add_program(slow_kernels slow_kernels.hip)
if(COHORT_BACKEND STREQUAL "hip")
  cohort_label_targets(cross slow_kernels)
  list(JOIN GPU_TARGETS "," targets)
  cohort_add_script_test(project fat_binary LABELS cross
    ENVIRONMENT GPU_TARGETS=${targets} COHORT_LLVM_BIN=${COHORT_LLVM_BIN})
else()
  cohort_add_library(serialized_wgmma serialized_wgmma.hip)
  set_target_properties(slow_kernels serialized_wgmma PROPERTIES EXCLUDE_FROM_ALL ON)
  cohort_add_script_test(project ptxas LABELS cross
    ENVIRONMENT CMAKE_COMMAND=${CMAKE_COMMAND})
endif()
