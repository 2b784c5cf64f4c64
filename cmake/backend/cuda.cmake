# .hip sources are CUDA for sm_90a. Programs need only the driver and the system's C++ library.
if(NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS /usr/local/cuda/bin REQUIRED)
endif()
# -gencode below stands in for this: -arch=sm_90a would add a compute_90 pass, which has no wgmma.
set(CMAKE_CUDA_ARCHITECTURES OFF)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

# CMake learnt nvcc's C++20 flag in 3.25.2, just after Debian 12's version.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(cohort_hip_language CUDA)
list(JOIN cohort_warnings "," cohort_host_warnings)
set(cohort_hip_options -gencode=arch=compute_90a,code=sm_90a -Xcompiler=${cohort_host_warnings}
    -Xptxas=--warn-on-spills -Xfatbin=--compress-all)
set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
# Another version of nvcc may spill or serialize, which must not keep a user from installing.
if(COHORT_WERROR)
  list(APPEND cohort_hip_options --Werror=all-warnings -Xptxas=--warning-as-error)
  list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER
       ${PROJECT_SOURCE_DIR}/cmake/scripts/reject_serialized_wgmma.sh)
endif()
target_link_libraries(cohort_backend INTERFACE $<LINK_ONLY:CUDA::cudart_static>)

# Programs are often carried to the machine with the GPU, so they look for libraries beside them.
set(CMAKE_BUILD_RPATH $ORIGIN)
