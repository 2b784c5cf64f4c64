# The instance library: every operator precompiled, behind instances/call.hpp. It comes in parts,
# cohort::instances_NAME, so that a program waits only for the kernels that it links.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # For shared libraries, such as cohort_torch's.
cohort_add_library(cohort_instances call.cpp)
target_include_directories(cohort_instances PUBLIC ${PROJECT_SOURCE_DIR}/library)

# add_parts(family name...), for the sources parts/NAME.hip. The emulator spends most of a source's
# time on what all have in common, so it compiles a family as one.
function(add_parts family)
  list(TRANSFORM ARGN REPLACE ".+" "parts/\\0.hip" OUTPUT_VARIABLE sources)
  foreach(name IN LISTS ARGN)
    set(kernels cohort_${name}_kernels)
    if(COHORT_BACKEND STREQUAL "emulator")
      set(kernels cohort_${family}_kernels)
    else()
      set(sources parts/${name}.hip)
    endif()
    if(NOT TARGET ${kernels})
      cohort_join_sources(joined ${kernels} ${sources})
      cohort_add_library(${kernels} ${joined})
      target_link_libraries(${kernels} PUBLIC cohort_instances)
    endif()

    # Nothing refers to a part, so the linker is told to take the object that adds it.
    configure_file(add_part.cpp.in add_${name}.cpp @ONLY)
    add_library(cohort_instances_${name} STATIC ${CMAKE_CURRENT_BINARY_DIR}/add_${name}.cpp)
    target_link_libraries(cohort_instances_${name} PUBLIC ${kernels})
    target_link_options(cohort_instances_${name} INTERFACE LINKER:--undefined=cohort_has_${name})
    add_library(cohort::instances_${name} ALIAS cohort_instances_${name})
  endforeach()
endfunction()

add_parts(half_gemm gemm gemm_row_major gemm_weight_gradient gemm_other)
add_parts(layer gemm_fp8_bf16 experts gemm_weight_only experts_weight_only)
add_parts(moe moe)
target_link_libraries(cohort_moe_kernels PUBLIC cohort::instances_gemm cohort::instances_gemm_fp8_bf16
  cohort::instances_experts cohort::instances_gemm_weight_only cohort::instances_experts_weight_only)
add_parts(training moe_backward)
add_parts(format_gemm gemm_bytes gemm_scaled gemm_preshuffled gemm_preshuffled_fp8 gemm_multi_d
          gemm_rare experts_rare)
add_parts(elementwise quant routing weights)

# What only cohort_torch needs is built only for it.
if(SKBUILD)
  add_parts(torch_gemm gemm_float_result gemm_scaled_bf16 gemm_weight_only_f16)
  add_parts(torch_layer moe_f16 moe_fp8_weights moe_backward_f16)
  foreach(layer moe_f16 moe_fp8_weights)
    target_link_libraries(cohort_instances_${layer} PUBLIC
      cohort::instances_gemm cohort::instances_gemm_weight_only cohort::instances_gemm_weight_only_f16)
  endforeach()
endif()

add_subdirectory(conv)
