# Sets `result` to the definition that tells the headers whether a compiler suits gfx1250, whatever
# its version number. The entry sequence is the later of the two fixes that the target needs.
function(cohort_probe_gfx1250 result compiler)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/cohort_probe.cl)
  file(WRITE ${source} "kernel void empty() {}\n")
  execute_process(
    COMMAND ${compiler} -xcl --target=amdgcn-amd-amdhsa -mcpu=gfx1250 -nogpulib -O2 -S -o - ${source}
    OUTPUT_VARIABLE code ERROR_QUIET)
  # Some snapshots prefetch from an undefined address, which faults.
  if(code MATCHES "\t(global_wb|global_prefetch_b8 v0, s)")
    set(${result} COHORT_COMPILER_SUITS_GFX1250=1 PARENT_SCOPE)
  else()
    set(${result} COHORT_COMPILER_SUITS_GFX1250=0 PARENT_SCOPE)
  endif()
endfunction()
