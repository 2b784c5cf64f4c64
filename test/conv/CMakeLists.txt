cohort_add_test(conv_host_test arguments_test.cpp command_test.cpp tap_reuse_test.cpp
  LABELS host sanitize)
target_link_libraries(conv_host_test PRIVATE cohort_conv_command)

cohort_add_test(conv_workspace_test workspace_test.hip LABELS host)

cohort_join_sources(sources cohort_conv_harness harness.cpp random_problem.cpp)
cohort_add_library(cohort_conv_harness ${sources})
target_link_libraries(cohort_conv_harness
  PUBLIC cohort_conv_support cohort_conv_instances cohort_test_support GTest::gtest)

cohort_add_test(conv_test
  property_test.cpp dense_test.cpp merge_test.cpp nonfinite_test.cpp
  large_test.cpp reference_test.cpp epilogue_test.hip float_result_test.hip)
target_include_directories(conv_test PRIVATE ${PROJECT_SOURCE_DIR}/library)
target_link_libraries(conv_test PRIVATE cohort_conv_harness)

cohort_add_test(conv_edge_test
  edge_test.cpp halo_test.cpp depthwise_test.cpp banded_test.cpp planar_test.cpp pointwise_test.cpp
  small_filter_test.cpp stem_test.cpp float_test.cpp restaged_test.cpp launch_test.cpp
  reuse_test.cpp instances_test.cpp LABELS sanitize)
target_link_libraries(conv_edge_test PRIVATE cohort_conv_harness)
target_compile_definitions(conv_edge_test
  PRIVATE COHORT_CHANNELS_LAST_ONLY=$<BOOL:${COHORT_CHANNELS_LAST_ONLY}>)

cohort_add_script_test(conv program LABELS program)

if(NOT COHORT_BACKEND STREQUAL "emulator")
  cohort_add_library(conv_cross cross.hip)
  cohort_label_targets(cross conv_cross)
endif()
