# cohort::emulator for another project, compiled from source by that project's compiler. This is a
# directory of its own so that nothing that it finds or sets reaches that project.
#
# Reads cohort_include_dir. If the target cannot be built, its property COHORT_OBSTACLE says why.
cmake_minimum_required(VERSION 3.25)
include(library.cmake)

# Most projects never link the emulator, so what it lacks is no error until one does.
set(obstacle "")
if(NOT CMAKE_CXX_COMPILER_LOADED)
  set(obstacle "needs CXX among the languages of the project")
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
  string(CONCAT obstacle "needs Clang 19 or later, and the C++ compiler is "
         "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}. "
         "Configure a new build folder with, for example, CXX=clang++-22")
else()
  cohort_find_boost_context()
  if(NOT TARGET Boost::context)
    string(CONCAT obstacle "needs Boost.Context 1.74 or later. "
           "Install it (on Debian, libboost-context-dev), or add its prefix to CMAKE_PREFIX_PATH")
  endif()
endif()

# Imported, so that a project can export targets that link it.
add_library(cohort::emulator INTERFACE IMPORTED GLOBAL)

if(obstacle)
  set(obstacle "cohort::emulator ${obstacle}.")
  add_custom_target(cohort_emulator COMMAND ${CMAKE_COMMAND} -E echo "error: ${obstacle}"
                    COMMAND ${CMAKE_COMMAND} -E false VERBATIM)
  add_dependencies(cohort::emulator cohort_emulator)
  set_target_properties(cohort::emulator PROPERTIES COHORT_OBSTACLE "${obstacle}")
  return()
endif()

set(root ${cohort_include_dir}/cohort_emulator)
cohort_add_emulator_library(${root})
set_target_properties(cohort_emulator PROPERTIES UNITY_BUILD OFF
                      CXX_CLANG_TIDY "" CXX_SCAN_FOR_MODULES OFF)
# The project's warnings are for its own code, and the emulator's checks rest on NaN.
target_compile_options(cohort_emulator PRIVATE -w -fno-fast-math)

set(rocprim ${CMAKE_CURRENT_SOURCE_DIR}/stand_ins)
if(COHORT_ROCPRIM_INCLUDE_DIR)
  set(rocprim ${COHORT_ROCPRIM_INCLUDE_DIR})
  if(NOT EXISTS ${rocprim}/rocprim/rocprim_version.hpp)
    message(FATAL_ERROR "COHORT_ROCPRIM_INCLUDE_DIR is '${rocprim}'; it must hold rocprim/")
  endif()
endif()

target_link_libraries(cohort::emulator INTERFACE cohort_emulator)
target_include_directories(cohort::emulator INTERFACE ${root} ${rocprim})
# Unrolling hints and the ABI of wide vectors are matters for the GPU.
target_compile_options(cohort::emulator INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-pass-failed;-Wno-psabi>")
