cohort_add_library(cohort_gemm_harness harness.cpp random_problem.cpp)
target_link_libraries(cohort_gemm_harness
  PUBLIC cohort_gemm_support cohort_test_support GTest::gtest)

cohort_add_test(gemm_test
  property_test.cpp config_test.cpp large_test.cpp replay_test.cpp epilogue_test.hip)
cohort_add_test(gemm_edge_test edge_test.cpp refusal_test.cpp launch_test.cpp LABELS sanitize)
foreach(name gemm_test gemm_edge_test)
  target_link_libraries(${name}
    PRIVATE cohort_gemm_harness cohort_gemm_default_instances cohort_gemm_other_instances)
endforeach()

cohort_add_script_test(gemm program)
