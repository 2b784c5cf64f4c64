# cxx_std_20 does not reach sources in CMake's HIP and CUDA languages. This runs in the project that
# uses cohort, since the way to ask depends on that project's CMake.
function(cohort_require_cxx20_on_gpus target)
  target_compile_features(${target} INTERFACE hip_std_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's does not know nvcc's flag.
    target_compile_options(${target} INTERFACE
      $<BUILD_INTERFACE:$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20>>)
  else()
    target_compile_features(${target} INTERFACE $<BUILD_INTERFACE:cuda_std_20>)
  endif()
endfunction()
