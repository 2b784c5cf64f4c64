# cohort_emulator: the stand-in hip/hip_runtime.h under `root`, and the library behind it. The
# library serves every target; a definition on the program's sources picks one.
function(cohort_add_emulator_library root)
  find_package(Threads REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/*.cpp)
  if(COMMAND cohort_join_sources)
    cohort_join_sources(sources cohort_emulator ${sources})
  endif()
  add_library(cohort_emulator STATIC ${sources})
  set_target_properties(cohort_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_include_directories(cohort_emulator PUBLIC ${root})
  if(COHORT_EMULATED_TARGET)
    if(NOT COHORT_EMULATED_TARGET MATCHES "^gfx(942|950|1250)$")
      message(FATAL_ERROR "COHORT_EMULATED_TARGET is '${COHORT_EMULATED_TARGET}'; "
                          "it must be gfx942, gfx950 or gfx1250")
    endif()
    string(TOUPPER COHORT_EMULATE_${COHORT_EMULATED_TARGET} definition)
    target_compile_definitions(cohort_emulator INTERFACE ${definition})
  endif()
  target_compile_features(cohort_emulator PUBLIC cxx_std_20)
  target_link_libraries(cohort_emulator PRIVATE Boost::context Threads::Threads ${CMAKE_DL_LIBS})
  # Optimised in every configuration: a kernel's time is spent here.
  target_compile_options(cohort_emulator PRIVATE -O2 -fno-strict-aliasing)
endfunction()

# Defines Boost::context if it can. A lane switch is short enough for the PLT to show, so the static
# library is the first choice.
function(cohort_find_boost_context)
  foreach(static ON OFF)
    if(NOT TARGET Boost::context)
      set(Boost_USE_STATIC_LIBS ${static})
      find_package(Boost 1.74 CONFIG QUIET COMPONENTS context)
    endif()
  endforeach()
endfunction()
