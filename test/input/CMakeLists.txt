cohort_add_test(input_test fuzz_test.cpp LABELS host sanitize)
target_link_libraries(input_test
  PRIVATE cohort_conv_command cohort_gemm_command cohort_quant_command)

cohort_add_script_test(input programs LABELS host)
