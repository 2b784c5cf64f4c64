# Each NAME.hip is a program compose_NAME that checks its own result.
foreach(stem attention_scores gathered_gradient own_main_loop rmsnorm_quantize row_sums)
  set(name compose_${stem})
  cohort_add_program(${name} ${stem}.hip)
  target_link_libraries(${name} PRIVATE cohort_support)
  add_test(NAME ${name} COMMAND ${name})
  if(NOT COHORT_BACKEND STREQUAL "emulator")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "${COHORT_NO_DEVICE_REGEX}")
  endif()
endforeach()

# The first is a grouped GEMM with a functor, like those that test/moe cross-compiles.
cohort_label_targets(cross compose_gathered_gradient compose_own_main_loop compose_rmsnorm_quantize
                     compose_row_sums)
