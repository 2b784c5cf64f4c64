# Tests of the project as a whole: its layers and the guards of its build.
cohort_add_script_test(project layers LABELS host)
if(COHORT_BACKEND STREQUAL "emulator")
  return()
endif()

cohort_label_targets(cross quickstart)
cohort_add_script_test(project no_device LABELS cross
  ENVIRONMENT "COHORT_NO_DEVICE_REGEX=${COHORT_NO_DEVICE_REGEX}")

if(COHORT_BACKEND STREQUAL "cuda")
  cohort_add_library(spilling_kernel spilling_kernel.hip)
  cohort_add_library(serialized_wgmma serialized_wgmma.hip)
  set_target_properties(spilling_kernel serialized_wgmma PROPERTIES EXCLUDE_FROM_ALL ON)
  cohort_add_script_test(project ptxas LABELS cross
    ENVIRONMENT CMAKE_COMMAND=${CMAKE_COMMAND})
endif()
