cohort_add_test(core_test
  half_test.cpp fast_divisor_test.cpp overlap_test.cpp status_test.cpp tile_order_test.cpp
  LABELS host sanitize)
target_link_libraries(core_test PRIVATE cohort_support)
