# The PyTorch extension, a project of its own: cmake -S example/pytorch. See docs/pytorch.md.
cmake_minimum_required(VERSION 3.25)

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(without_torch.cmake)
  return()
endif()

file(REAL_PATH ../.. root)
include(find_torch.cmake)
set(COHORT_BACKEND ${torch_backend} CACHE STRING "hip, cuda or emulator; by default, PyTorch's")
if(NOT COHORT_BACKEND STREQUAL "emulator" AND NOT COHORT_BACKEND STREQUAL torch_backend)
  message(FATAL_ERROR "COHORT_BACKEND is ${COHORT_BACKEND}, which the PyTorch of "
                      "${Python3_EXECUTABLE} was built without")
endif()
include(${root}/cmake/choose_compiler.cmake)
project(cohort_torch LANGUAGES CXX)

# The kernels are compiled by cohort's rules, which look for their files from the project's root.
set(PROJECT_SOURCE_DIR ${root})
add_library(cohort INTERFACE)
add_library(cohort::cohort ALIAS cohort)
target_include_directories(cohort INTERFACE ${root}/include)
option(COHORT_WERROR "Treat warnings as errors" OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
include(${root}/cmake/targets.cmake)
include(${root}/cmake/backend/${COHORT_BACKEND}.cmake)

set(COHORT_CHANNELS_LAST_ONLY ON)
add_subdirectory(${root}/library/instances instances EXCLUDE_FROM_ALL)
cohort_add_library(cohort_torch_kernels ${root}/library/harness/quant/call.cpp)
target_include_directories(cohort_torch_kernels PUBLIC ${root}/library/harness)
target_link_libraries(cohort_torch_kernels PUBLIC
  cohort::conv_instances cohort::instances_conv_bias cohort::instances_quant cohort::instances_gemm
  cohort::instances_gemm_row_major cohort::instances_gemm_weight_gradient)

# The build folder holds the Python package cohort_torch, with the library in it.
set(package ${CMAKE_BINARY_DIR}/cohort_torch)
foreach(file __init__.py operators.py swap.py)
  configure_file(cohort_torch/${file} ${package}/${file} COPYONLY)
endforeach()
add_library(cohort_torch MODULE
  src/conv.cpp src/conv_directions.cpp src/grouped_mm.cpp src/quantize.cpp)
set_target_properties(cohort_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(cohort_torch SYSTEM PRIVATE ${torch_includes})
target_link_libraries(cohort_torch PRIVATE cohort_torch_kernels)
# The CUDA runtime is linked statically, and must not be mixed up with PyTorch's own copy.
target_link_options(cohort_torch PRIVATE LINKER:--exclude-libs,ALL,--no-undefined)

set(torch_libraries c10 torch_cpu)
if(COHORT_BACKEND STREQUAL "emulator")
  target_compile_definitions(cohort_torch PRIVATE COHORT_TORCH_EMULATED)
  target_link_libraries(cohort_torch PRIVATE cohort_emulator)
else()
  target_compile_definitions(cohort_torch PRIVATE USE_CUDA)  # Also under ROCm.
  list(APPEND torch_libraries torch_${COHORT_BACKEND})
endif()
foreach(name IN LISTS torch_libraries)
  find_library(library_${name} ${name} PATHS ${torch_folders} NO_DEFAULT_PATH NO_CACHE REQUIRED)
  target_link_libraries(cohort_torch PRIVATE ${library_${name}})
endforeach()

enable_testing()
set(python_path ${CMAKE_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/models)
list(TRANSFORM python_path PREPEND PYTHONPATH=path_list_prepend:)
foreach(name conv grouped_mm quantize swap)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m unittest ${name}_test
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/test)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT_MODIFICATION "${python_path}")
endforeach()
