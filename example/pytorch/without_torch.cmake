# What cohort's own build, which has no PyTorch, can check of the extension.

# The extension borrows cohort's CMake files and sources. Configuring it, with empty files in
# PyTorch's place, fails if one of them moves.
if(COHORT_BACKEND STREQUAL "emulator")
  set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
  file(WRITE ${stand_in}/python "#!/bin/sh\nprintf %s 'emulator;${stand_in};${stand_in}'\n")
  file(CHMOD ${stand_in}/python PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  file(TOUCH ${stand_in}/libc10.so ${stand_in}/libtorch_cpu.so)
  add_test(NAME pytorch.configures
           COMMAND ${CMAKE_COMMAND} --fresh -G ${CMAKE_GENERATOR} -S ${CMAKE_CURRENT_SOURCE_DIR}
                   -B configured -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                   -DPython3_EXECUTABLE=${stand_in}/python)
  set_tests_properties(pytorch.configures PROPERTIES LABELS host)
endif()
