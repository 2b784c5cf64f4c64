# What can be counted of the AMD kernels: on the emulator, and in their machine code.
if(COHORT_BACKEND STREQUAL "emulator")
  cohort_add_test(traffic_test traffic_test.hip)
  target_link_libraries(traffic_test
    PRIVATE cohort_conv_harness cohort_quant_support cohort::instances_quant cohort_gemm_harness cohort::instances_gemm
            cohort::instances_gemm_weight_gradient cohort::instances_gemm_scaled
            cohort_moe_layer_support)
elseif(COHORT_BACKEND STREQUAL "hip")
  cohort_add_library(faulty_kernels faulty_kernels.hip)
  cohort_add_library(tight_kernels tight_kernels.hip)
  set(audited quick_kernels tight_kernels conv_cross cohort_routing_kernels cohort_weights_kernels
      cohort_moe_backward_kernels cohort_quant_kernels compose_row_sums
      quickstart_grouped_conv)
  cohort_label_targets(cross faulty_kernels ${audited})
  list(TRANSFORM audited REPLACE ".+" "$<TARGET_FILE:\\0>")
  list(JOIN audited "," audited)
  list(JOIN GPU_TARGETS "," targets)
  cohort_add_script_test(audit audit LABELS cross
    ENVIRONMENT GPU_TARGETS=${targets} COHORT_LLVM_BIN=${COHORT_LLVM_BIN} COHORT_AUDITED=${audited}
                COHORT_FAULTY=$<TARGET_FILE:faulty_kernels>)
  cohort_add_script_test(audit quant_instructions LABELS cross
    ENVIRONMENT COHORT_LLVM_BIN=${COHORT_LLVM_BIN}
                COHORT_AUDITED=$<TARGET_FILE:cohort_quant_kernels>)
endif()
