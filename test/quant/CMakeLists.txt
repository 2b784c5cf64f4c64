cohort_add_test(quant_host_test formats_test.cpp plan_test.cpp LABELS host sanitize)
target_link_libraries(quant_host_test PRIVATE cohort_quant_library)

cohort_add_test(quant_test arguments_test.cpp shapes_test.cpp values_test.cpp LABELS sanitize)
cohort_add_test(quant_exhaustive_test exhaustive_test.cpp)
foreach(name quant_test quant_exhaustive_test)
  target_link_libraries(${name} PRIVATE cohort_quant_library cohort_test_support)
endforeach()

function(add_quant_script name label)
  add_test(NAME quant.${name} COMMAND Python3::Interpreter -B -m unittest ${name}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(quant.${name} PROPERTIES LABELS ${label}
                       ENVIRONMENT "COHORT_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};${ARGN}")
  cohort_label_targets(${label} cohort_quant)
endfunction()

add_quant_script(program program)

if(COHORT_BACKEND STREQUAL "emulator")
  cohort_add_test(quant_emulator_test emulator_test.hip LABELS sanitize)
  target_link_libraries(quant_emulator_test PRIVATE cohort_quant_library cohort_test_support)
elseif(COHORT_BACKEND STREQUAL "hip")
  add_quant_script(instructions cross COHORT_LLVM_BIN=${COHORT_LLVM_BIN}
                   PYTHONPATH=${PROJECT_SOURCE_DIR}/test/project)
endif()
