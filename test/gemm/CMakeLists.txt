cohort_join_sources(sources cohort_gemm_harness harness.cpp random_problem.cpp)
cohort_add_library(cohort_gemm_harness ${sources})
target_link_libraries(cohort_gemm_harness
  PUBLIC cohort_gemm_support cohort_test_support GTest::gtest)

cohort_add_test(gemm_test
  property_test.cpp config_test.cpp form_test.cpp large_test.cpp replay_test.cpp growth_test.cpp
  reference_test.cpp epilogue_test.hip)
cohort_add_test(gemm_edge_test
  edge_test.cpp form_edge_test.cpp refusal_test.cpp launch_test.cpp overlap_test.cpp
  device_list_test.cpp realign_test.cpp LABELS sanitize)
foreach(name gemm_test gemm_edge_test)
  target_link_libraries(${name} PRIVATE cohort_gemm_harness cohort::instances_gemm
    cohort::instances_gemm_row_major cohort::instances_gemm_weight_gradient cohort::instances_gemm_other)
endforeach()

cohort_add_test(gemm_format_test
  format_test.cpp format_edge_test.cpp format_large_test.cpp interchange_test.cpp main_loop_test.cpp)
target_link_libraries(gemm_format_test PRIVATE cohort_gemm_harness cohort::instances_quant)
foreach(name fp8_bf16 bytes scaled preshuffled preshuffled_fp8 multi_d rare)
  target_link_libraries(gemm_format_test PRIVATE cohort::instances_gemm_${name})
endforeach()

set(programs cohort_grouped_gemm cohort_grouped_gemm_preshuffle cohort_grouped_gemm_multi_d
    cohort_quant_grouped_gemm)
cohort_add_script_test(gemm program PROGRAMS ${programs})
cohort_add_script_test(gemm format_program PROGRAMS ${programs})
