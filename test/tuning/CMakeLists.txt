cohort_add_test(tuning_file_test file_test.cpp LABELS host sanitize)
target_include_directories(tuning_file_test PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(tuning_file_test
  PRIVATE COHORT_TUNING_FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/version1.tuning")

cohort_add_test(tuning_test call_test.cpp)
target_link_libraries(tuning_test
  PRIVATE cohort_gemm_harness cohort::instances_gemm cohort_conv_harness)
