include(${CMAKE_CURRENT_LIST_DIR}/probe_gfx1250.cmake)

# What sources in CMake's HIP and CUDA languages need. This runs in the project that uses cohort,
# since it depends on that project's CMake and compiler.
function(cohort_serve_gpu_languages target)
  if(CMAKE_HIP_COMPILER)
    cohort_probe_gfx1250(suits ${CMAKE_HIP_COMPILER})
    target_compile_definitions(${target} INTERFACE
      $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:HIP>:${suits}>>)
  endif()

  # cxx_std_20 does not reach them.
  target_compile_features(${target} INTERFACE hip_std_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's does not know nvcc's flag.
    target_compile_options(${target} INTERFACE
      $<BUILD_INTERFACE:$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20>>)
  else()
    target_compile_features(${target} INTERFACE $<BUILD_INTERFACE:cuda_std_20>)
  endif()
endfunction()
