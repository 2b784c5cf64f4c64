include(${CMAKE_CURRENT_LIST_DIR}/../package/probe_gfx1250.cmake)

# Narrows the list in the variable `targets` to those that the compiler can serve, and sets
# `definitions` to match. The header that users' builds rely on decides, and words the reason.
function(cohort_choose_amd_targets targets definitions compiler)
  cohort_targets_definition(_ ${${targets}})  # Refuses an unknown name.
  cohort_probe_gfx1250(suits ${compiler})
  set(header ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../include/cohort/arch/amd/compiler.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  set(preprocess ${compiler} -xc -E -dM -D${suits} -include ${header} /dev/null)
  execute_process(COMMAND ${preprocess} OUTPUT_VARIABLE host_macros COMMAND_ERROR_IS_FATAL ANY)

  set(served "")
  foreach(target IN LISTS ${targets})
    execute_process(COMMAND ${preprocess} --target=amdgcn-amd-amdhsa -mcpu=${target} -nogpulib
                    OUTPUT_VARIABLE macros ERROR_QUIET)
    string(REGEX MATCH "^gfx[0-9]+" processor ${target})
    string(TOUPPER COHORT_DETAIL_${processor} macro)
    if(macros MATCHES "#define ${macro} 1")
      list(APPEND served ${target})
    else()
      string(REGEX MATCH "#define ${macro}_NEEDS \"([^\n]*)\"" _ "${host_macros}")
      string(REPLACE "\" \"" "" needs "${CMAKE_MATCH_1}")
      message(WARNING "Leaving out ${target}, which ${compiler} cannot serve. It needs ${needs}")
    endif()
  endforeach()
  if(NOT served)
    message(FATAL_ERROR "GPU_TARGETS is '${${targets}}'; name one or more of gfx942, gfx950 and "
                        "gfx1250 that the compiler can serve")
  endif()

  cohort_targets_definition(mask ${served})
  set(${targets} ${served} PARENT_SCOPE)
  set(${definitions} ${mask} ${suits} PARENT_SCOPE)
endfunction()
