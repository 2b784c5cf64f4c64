# cohort::emulator: the stand-in hip/hip_runtime.h and the library behind it. The library serves
# every target; COHORT_EMULATE_GFX950 or COHORT_EMULATE_GFX1250 on a program's sources picks one.
block()
  set(Boost_USE_STATIC_LIBS ON)  # A lane switch is short enough for the PLT to show.
  find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)
endblock()
find_package(Threads REQUIRED)

cmake_path(SET cohort_emulator_root NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../include/cohort_emulator)
file(GLOB cohort_emulator_sources CONFIGURE_DEPENDS ${cohort_emulator_root}/src/*.cpp)

add_library(cohort_emulator STATIC ${cohort_emulator_sources})
add_library(cohort::emulator ALIAS cohort_emulator)
target_include_directories(cohort_emulator PUBLIC $<BUILD_INTERFACE:${cohort_emulator_root}>)
target_compile_features(cohort_emulator PUBLIC cxx_std_20)
target_link_libraries(cohort_emulator PRIVATE Boost::context Threads::Threads ${CMAKE_DL_LIBS})
# Optimised in every configuration: a kernel's time is spent here.
target_compile_options(cohort_emulator PRIVATE -O2 -fno-strict-aliasing)
