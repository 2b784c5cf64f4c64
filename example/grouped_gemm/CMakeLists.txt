# The set-up and the reference, which the tests and the benchmark also use.
cohort_add_library(cohort_gemm_support
  call.cpp input.cpp kind.cpp operands.cpp problem.cpp reference.cpp scales.cpp)
target_link_libraries(cohort_gemm_support PUBLIC cohort_quant_reference)

# Instances register themselves, so they are objects, and a program links those that it needs.
function(add_gemm_instances name)
  add_library(${name} OBJECT ${ARGN})
  cohort_configure_target(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC cohort_gemm_support)
endfunction()
add_gemm_instances(cohort_gemm_default_instances instances/f16.hip instances/bf16.hip)
add_gemm_instances(cohort_gemm_other_instances
  instances/f16_layouts.hip instances/bf16_layouts.hip instances/mixed.hip)
foreach(name weight_gradient fp8_bf16 bytes scaled preshuffled preshuffled_fp8 multi_d)
  add_gemm_instances(cohort_gemm_${name}_instances instances/${name}.hip)
endforeach()

cohort_add_library(cohort_gemm_command command_line.cpp dialects.cpp files.cpp format_options.cpp)
target_link_libraries(cohort_gemm_command PUBLIC cohort_gemm_support)
cohort_add_library(cohort_gemm_program program.cpp)
target_link_libraries(cohort_gemm_program PUBLIC cohort_gemm_command nlohmann_json::nlohmann_json)

# add_gemm_program(name GemmProgram instances...), where each stands for cohort_gemm_*_instances.
function(add_gemm_program name program)
  cohort_add_program(${name} main.cpp)
  target_compile_definitions(${name} PRIVATE COHORT_GEMM_PROGRAM=${program})
  list(TRANSFORM ARGN REPLACE ".+" "cohort_gemm_\\0_instances")
  target_link_libraries(${name} PRIVATE cohort_gemm_program ${ARGN})
endfunction()
add_gemm_program(cohort_grouped_gemm plain default other weight_gradient bytes)
add_gemm_program(cohort_grouped_gemm_preshuffle preshuffle preshuffled preshuffled_fp8)
add_gemm_program(cohort_grouped_gemm_multi_d multi_d multi_d)
add_gemm_program(cohort_quant_grouped_gemm quant bytes scaled fp8_bf16 preshuffled_fp8)
