cmake_minimum_required(VERSION 3.25)

# Without a backend, and as another project's dependency, cohort is its headers and nothing else.
set(cohort_builds_programs OFF)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(COHORT_BACKEND "" CACHE STRING "What compiles and runs .hip sources: hip, cuda or emulator")
  option(COHORT_QUICKSTART_ONLY "Build example/quickstart alone: no test libraries are needed" OFF)
  if(COHORT_BACKEND)
    set(cohort_builds_programs ON)
    include(cmake/choose_compiler.cmake)
  endif()
endif()

project(cohort VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Grouped GEMM, grouped convolution and per-group quantization for GPUs")

add_library(cohort INTERFACE)
add_library(cohort::cohort ALIAS cohort)
target_include_directories(cohort INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(cohort INTERFACE cxx_std_20)

if(NOT cohort_builds_programs)
  return()
endif()

enable_testing()
include(cmake/targets.cmake)
include(cmake/backend/${COHORT_BACKEND}.cmake)

if(COHORT_QUICKSTART_ONLY)
  add_subdirectory(example/quickstart)
  return()
endif()

add_subdirectory(cmake/conv_instances)
include(cmake/testing.cmake)
add_subdirectory(example)
add_subdirectory(test)
add_subdirectory(benchmark)
