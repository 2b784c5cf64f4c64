# HIP as scripts/setup.sh unpacks it, and the mends that this mix of versions needs under newer clangs.
block(PROPAGATE cohort_hip_options)
  set(root ${cohort_deps}/hip)
  set(libraries ${root}/lib/${CMAKE_LIBRARY_ARCHITECTURE})
  file(GLOB ockl ${root}/lib/llvm-*/lib/clang/*/amdgcn/bitcode/ockl.bc)
  if(NOT ockl)
    message(FATAL_ERROR "Found no HIP. Install ROCm 6.4 or later, or let `./dev build hip` fetch it")
  endif()
  cmake_path(GET ockl PARENT_PATH bitcode)

  # The device libraries predate gfx1250, and lack only the file that names its ISA version.
  if(NOT EXISTS ${bitcode}/oclc_isa_version_1250.bc)
    execute_process(
      COMMAND ${CMAKE_CXX_COMPILER} --target=amdgcn-amd-amdhsa -nogpulib -Wno-override-module
              -emit-llvm -c ${CMAKE_CURRENT_LIST_DIR}/oclc_isa_version_1250.ll
              -o ${bitcode}/oclc_isa_version_1250.bc
      COMMAND_ERROR_IS_FATAL ANY)
  endif()

  list(APPEND cohort_hip_options --rocm-path=${root} --rocm-device-lib-path=${bitcode}
       -isystem${root}/include --include=${CMAKE_CURRENT_LIST_DIR}/unpacked_hip.hpp)

  # This runtime needs a newer C library than the system's, so programs start on the one unpacked
  # beside it. RPATH, unlike RUNPATH, also serves the libraries that the runtime itself loads.
  find_library(COHORT_HIP_RUNTIME amdhip64 PATHS ${libraries} NO_DEFAULT_PATH REQUIRED)
  file(GLOB loader ${libraries}/ld-linux-*.so.*)
  target_link_options(cohort_backend INTERFACE
    LINKER:--dynamic-linker=${loader},--disable-new-dtags,--allow-shlib-undefined -fuse-ld=lld)
endblock()
