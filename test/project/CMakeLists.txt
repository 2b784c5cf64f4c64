# Tests of the project as a whole: its layers, its machine code and the guards of its build.
function(add_project_test name label)
  add_test(NAME project.${name} COMMAND Python3::Interpreter -B -m unittest ${name}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(project.${name} PROPERTIES LABELS ${label}
                       ENVIRONMENT "COHORT_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};${ARGN}")
endfunction()

add_project_test(layers host)
if(COHORT_BACKEND STREQUAL "emulator")
  return()
endif()

cohort_label_targets(cross quickstart)
add_project_test(no_device cross "COHORT_NO_DEVICE_REGEX=${COHORT_NO_DEVICE_REGEX}")

cohort_add_program(slow_kernels slow_kernels.hip)
if(COHORT_BACKEND STREQUAL "hip")
  cohort_label_targets(cross slow_kernels)
  list(JOIN GPU_TARGETS "," targets)
  add_project_test(fat_binary cross GPU_TARGETS=${targets} COHORT_LLVM_BIN=${COHORT_LLVM_BIN})
else()
  cohort_add_library(serialized_wgmma serialized_wgmma.hip)
  set_target_properties(slow_kernels serialized_wgmma PROPERTIES EXCLUDE_FROM_ALL ON)
  add_project_test(ptxas cross CMAKE_COMMAND=${CMAKE_COMMAND})
endif()
