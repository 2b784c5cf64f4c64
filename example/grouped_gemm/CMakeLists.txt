cohort_add_library(cohort_gemm_program program.cpp)
target_link_libraries(cohort_gemm_program PUBLIC cohort_gemm_command nlohmann_json::nlohmann_json)

# add_gemm_program(name GemmProgram parts...), with parts of the instance library.
function(add_gemm_program name program)
  cohort_add_program(${name} main.cpp)
  target_compile_definitions(${name} PRIVATE COHORT_GEMM_PROGRAM=${program})
  list(TRANSFORM ARGN PREPEND cohort::instances_)
  target_link_libraries(${name} PRIVATE cohort_gemm_program ${ARGN})
endfunction()
add_gemm_program(cohort_grouped_gemm plain
  gemm gemm_row_major gemm_weight_gradient gemm_other gemm_bytes)
add_gemm_program(cohort_grouped_gemm_preshuffle preshuffle gemm_preshuffled gemm_preshuffled_fp8)
add_gemm_program(cohort_grouped_gemm_multi_d multi_d gemm_multi_d)
add_gemm_program(cohort_quant_grouped_gemm quant
  gemm_bytes gemm_scaled gemm_fp8_bf16 gemm_preshuffled_fp8)
