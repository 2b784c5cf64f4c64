# cohort_torch's library. `pip install` builds it, through pyproject.toml. See docs/pytorch.md.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Each source would spend most of its time on PyTorch's headers.
cohort_join_sources(sources cohort_torch
  src/autograd.cpp src/conv.cpp src/conv_directions.cpp src/grouped_mm.cpp src/moe.cpp
  src/moe_layer.cpp src/moe_steps.cpp src/quantize.cpp src/quantized.cpp src/repack.cpp
  src/routing.cpp src/scaled_mm.cpp)
add_library(cohort_torch MODULE ${sources})
target_include_directories(cohort_torch SYSTEM PRIVATE ${torch_includes})
cohort_add_library(cohort_torch_target src/target.hip)

set(parts conv_bias gemm gemm_row_major gemm_weight_gradient gemm_float_result gemm_fp8_bf16
    gemm_scaled_bf16 gemm_weight_only gemm_weight_only_f16 moe moe_f16 moe_fp8_weights moe_backward
    moe_backward_f16 quant routing weights)
list(TRANSFORM parts PREPEND cohort::instances_)
target_link_libraries(cohort_torch PRIVATE cohort_torch_target cohort::conv_instances ${parts})
# The CUDA runtime is linked statically, and must not be mixed up with PyTorch's own copy.
target_link_options(cohort_torch PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)

set(torch_libraries c10 torch_cpu)
if(COHORT_BACKEND STREQUAL "emulator")
  target_compile_definitions(cohort_torch PRIVATE COHORT_TORCH_EMULATED)
  target_link_libraries(cohort_torch PRIVATE cohort_emulator)
else()
  # PyTorch's build for ROCm renames the first macro to the second in some of its headers.
  target_compile_definitions(cohort_torch PRIVATE USE_CUDA $<$<STREQUAL:${COHORT_BACKEND},hip>:USE_ROCM>)
  list(APPEND torch_libraries torch_${COHORT_BACKEND})
endif()
foreach(name IN LISTS torch_libraries)
  find_library(library_${name} ${name} PATHS ${torch_folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  target_link_libraries(cohort_torch PRIVATE ${library_${name}})
endforeach()

file(CONFIGURE OUTPUT torch_version.txt CONTENT "${torch_version}")
install(TARGETS cohort_torch LIBRARY DESTINATION cohort_torch COMPONENT python)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/torch_version.txt DESTINATION cohort_torch COMPONENT python)
