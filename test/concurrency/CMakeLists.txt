cohort_add_test(concurrency_test concurrency_test.cpp devices.hip)
target_link_libraries(concurrency_test
  PRIVATE cohort_gemm_harness cohort::instances_gemm cohort_conv_harness
          cohort_quant_support cohort::instances_quant cohort_moe_layer_support)
