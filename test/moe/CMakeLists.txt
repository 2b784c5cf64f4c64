cohort_add_test(moe_test
  combine_test.cpp route_test.cpp weights_test.cpp multi_d_test.hip LABELS sanitize)
target_link_libraries(moe_test PRIVATE cohort_moe_support cohort_test_support
  cohort::instances_gemm cohort::instances_routing cohort::instances_weights)

# It brings 8-bit, 4-bit, gathered, gated and quantizing GEMMs under the sanitizers.
cohort_add_test(moe_layer_test
  layer_test.cpp layer_models_test.cpp layer_check_test.cpp LABELS sanitize)
target_link_libraries(moe_layer_test PRIVATE cohort_moe_layer_support cohort_test_support)

cohort_add_test(moe_functor_test layer_functor_test.hip)
target_link_libraries(moe_functor_test PRIVATE cohort_moe_layer_support cohort_test_support)

cohort_add_library(moe_gemm_trial gemm_trial.cpp)
target_link_libraries(moe_gemm_trial PUBLIC cohort_moe_support cohort_test_support GTest::gmock)

cohort_add_test(moe_gemm_test
  gathered_test.cpp gated_test.cpp gated_quantized_test.cpp gated_epilogue_test.hip)
target_link_libraries(moe_gemm_test PRIVATE moe_gemm_trial
  cohort::instances_experts cohort::instances_experts_rare cohort::instances_gemm
  cohort::instances_gemm_fp8_bf16 cohort::instances_quant cohort::instances_weights)

cohort_add_script_test(moe program PROGRAMS cohort_moe_layer)

# The audit compiles these for AMD.
if(COHORT_BACKEND STREQUAL "cuda")
  cohort_add_library(moe_cross cross.hip)
  cohort_label_targets(cross
    moe_cross cohort_gemm_kernels cohort_routing_kernels cohort_weights_kernels)
endif()
