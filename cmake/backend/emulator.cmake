# .hip sources are host C++ on top of the emulator, for one AMD target.
set(COHORT_EMULATED_TARGET gfx942 CACHE STRING "The emulated target: gfx942, gfx950 or gfx1250")

include(${CMAKE_CURRENT_LIST_DIR}/rocprim.cmake)
include(${PROJECT_SOURCE_DIR}/library/emulator/library.cmake)

cohort_find_boost_context()
if(NOT TARGET Boost::context)
  message(FATAL_ERROR "Found no Boost.Context 1.74 or later; `./dev build PRESET` installs it")
endif()
cohort_add_emulator_library(${PROJECT_SOURCE_DIR}/include/cohort_emulator)

set(cohort_hip_language CXX)
cohort_targets_definition(cohort_hip_definitions ${COHORT_EMULATED_TARGET})
list(APPEND cohort_hip_definitions $<TARGET_PROPERTY:cohort_emulator,INTERFACE_COMPILE_DEFINITIONS>)
set(cohort_hip_includes $<TARGET_PROPERTY:cohort_emulator,INTERFACE_INCLUDE_DIRECTORIES>)
# Unrolling hints and the ABI of wide vectors are matters for the GPU.
set(cohort_hip_options $<TARGET_PROPERTY:cohort_emulator,INTERFACE_COMPILE_OPTIONS>
    -isystem${COHORT_ROCPRIM_INCLUDE_DIR} -Wno-pass-failed -Wno-psabi $<$<CONFIG:>:-O1>)
target_link_libraries(cohort_backend INTERFACE $<LINK_ONLY:cohort_emulator>)
