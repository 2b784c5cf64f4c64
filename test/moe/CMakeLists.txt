# The layer's test brings 8-bit, gathered, gated and quantizing GEMMs under the sanitizers.
cohort_add_test(moe_test
  combine_test.cpp route_test.cpp weights_test.cpp layer_test.cpp multi_d_test.hip LABELS sanitize)
target_link_libraries(moe_test
  PRIVATE cohort_moe_layer_support cohort_test_support cohort::instances_weights)

cohort_add_test(moe_gemm_test
  gathered_test.cpp gated_test.cpp gated_quantized_test.cpp gemm_trial.cpp gated_epilogue_test.hip)
target_link_libraries(moe_gemm_test PRIVATE cohort_moe_layer_support cohort_test_support
  cohort::instances_experts_rare cohort::instances_weights)

cohort_add_script_test(moe program)

# The audit compiles these for AMD.
if(COHORT_BACKEND STREQUAL "cuda")
  cohort_add_library(moe_cross cross.hip)
  cohort_label_targets(cross moe_cross cohort_routing_kernels cohort_weights_kernels)
endif()
