cohort_add_test(concurrency_test concurrency_test.cpp devices.hip)
target_link_libraries(concurrency_test
  PRIVATE cohort_gemm_harness cohort_gemm_default_instances cohort_conv_harness
          cohort_quant_library cohort_moe_library)
