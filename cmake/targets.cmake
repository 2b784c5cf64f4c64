# cohort_add_library and cohort_add_program. A file in backend/ says how .hip sources are built:
#   cohort_hip_language, cohort_hip_options, cohort_hip_definitions, cohort_hip_includes
#   cohort_backend, a target that every program links
# These go on the .hip sources and not on their targets. A .cpp source then has the same command
# line in every plain emulator preset, and ccache compiles it once.
option(COHORT_WERROR "Treat warnings as errors" ON)
option(COHORT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(cohort_deps ${PROJECT_SOURCE_DIR}/.deps)

# What a program says when it finds no GPU; ctest then counts it as skipped.
set(COHORT_NO_DEVICE_REGEX "no GPU found")

# Designated initializers leave fields at their defaults on purpose.
set(cohort_warnings -Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC has no `#pragma unroll`, and version 12 sees overlaps in std::string that are not there.
  list(APPEND cohort_warnings -Wno-unknown-pragmas -Wno-restrict)
endif()
if(COHORT_WERROR)
  list(APPEND cohort_warnings -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${cohort_warnings}>" $<$<CONFIG:>:-O2>)

if(COHORT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer $<$<CONFIG:>:-O1>)
  add_link_options(-fsanitize=address,undefined)
endif()

add_library(cohort_backend INTERFACE)

# The COHORT_TARGETS definition, which tells the headers whose configuration tables to compile.
function(cohort_targets_definition result)
  set(known gfx942 gfx950 gfx1250)
  set(mask 0)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "-strict.*|:.*" "" processor ${target})
    list(FIND known ${processor} bit)
    if(bit EQUAL -1)
      list(JOIN known ", " known)
      message(FATAL_ERROR "Unknown target '${target}'; cohort has ${known}")
    endif()
    math(EXPR mask "${mask} | (1 << ${bit})")
  endforeach()
  set(${result} COHORT_TARGETS=${mask} PARENT_SCOPE)
endfunction()

function(cohort_configure_target name)
  set(kernels ${ARGN})
  list(FILTER kernels INCLUDE REGEX "\\.hip$")
  set_source_files_properties(${kernels} PROPERTIES
    LANGUAGE ${cohort_hip_language}
    COMPILE_OPTIONS "${cohort_hip_options}"
    COMPILE_DEFINITIONS "${cohort_hip_definitions}"
    INCLUDE_DIRECTORIES "${cohort_hip_includes}")
  target_link_libraries(${name} PUBLIC cohort::cohort cohort_backend)
endfunction()

# cohort_join_sources(result name sources...): one source for the .cpp files, and one for the .hip
# files, that includes them all. Most of a small file's time goes to headers that the others have too.
function(cohort_join_sources result name)
  set(joined)
  foreach(extension cpp hip)
    set(sources ${ARGN})
    list(FILTER sources INCLUDE REGEX "\\.${extension}$")
    list(LENGTH sources count)
    if(count GREATER 1)
      set(lines)
      foreach(source IN LISTS sources)
        # A relative path is the same in every preset and checkout, so ccache finds it.
        cmake_path(ABSOLUTE_PATH source)
        cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
        string(APPEND lines "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
      endforeach()
      set(sources ${CMAKE_CURRENT_BINARY_DIR}/${name}_joined.${extension})
      file(CONFIGURE OUTPUT ${sources} CONTENT "${lines}")
    endif()
    list(APPEND joined ${sources})
  endforeach()
  set(${result} ${joined} PARENT_SCOPE)
endfunction()

# cohort_add_library(name sources...): a static library.
function(cohort_add_library name)
  add_library(${name} STATIC ${ARGN})
  cohort_configure_target(${name} ${ARGN})
endfunction()

# cohort_add_program(name sources...): an executable in bin/.
function(cohort_add_program name)
  add_executable(${name} ${ARGN})
  cohort_configure_target(${name} ${ARGN})
endfunction()

# Adds every folder below the current one that has a CMakeLists.txt.
function(cohort_add_subdirectories)
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
