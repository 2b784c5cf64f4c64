cohort_add_library(cohort_moe_test_instances instances.hip)
target_link_libraries(cohort_moe_test_instances PUBLIC cohort_moe_support cohort_test_support)

cohort_add_test(moe_test
  combine_test.cpp route_test.cpp weights_test.cpp multi_d_test.hip LABELS sanitize)
target_link_libraries(moe_test PRIVATE cohort_moe_test_instances)

cohort_add_test(moe_gemm_test gathered_test.cpp gated_test.cpp gated_quantized_test.cpp
  layer_test.cpp gemm_trial.cpp gemm_instances.hip gated_epilogue_test.hip)
target_link_libraries(moe_gemm_test
  PRIVATE cohort_moe_test_instances cohort_moe_library cohort_quant_library)

cohort_add_script_test(moe program)

# The audit compiles these for AMD.
if(COHORT_BACKEND STREQUAL "cuda")
  cohort_add_library(moe_cross cross.hip)
  cohort_label_targets(cross moe_cross cohort_moe_test_instances)
endif()
