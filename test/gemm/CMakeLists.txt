cohort_add_library(cohort_gemm_harness harness.cpp random_problem.cpp)
target_link_libraries(cohort_gemm_harness
  PUBLIC cohort_gemm_support cohort_test_support GTest::gtest)

cohort_add_test(gemm_test
  property_test.cpp config_test.cpp form_test.cpp large_test.cpp replay_test.cpp growth_test.cpp
  epilogue_test.hip)
cohort_add_test(gemm_edge_test
  edge_test.cpp form_edge_test.cpp refusal_test.cpp launch_test.cpp overlap_test.cpp
  device_list_test.cpp LABELS sanitize)
foreach(name gemm_test gemm_edge_test)
  target_link_libraries(${name}
    PRIVATE cohort_gemm_harness cohort_gemm_default_instances cohort_gemm_other_instances
            cohort_gemm_weight_gradient_instances)
endforeach()

cohort_add_test(gemm_format_test format_test.cpp format_edge_test.cpp format_large_test.cpp
  interchange_test.cpp format_instances.hip)
target_link_libraries(gemm_format_test PRIVATE cohort_gemm_harness cohort_quant_library)
foreach(name fp8_bf16 bytes scaled preshuffled preshuffled_fp8 multi_d)
  target_link_libraries(gemm_format_test PRIVATE cohort_gemm_${name}_instances)
endforeach()

cohort_add_script_test(gemm program)
cohort_add_script_test(gemm format_program)
