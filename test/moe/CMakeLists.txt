cohort_add_test(moe_test
  combine_test.cpp route_test.cpp weights_test.cpp multi_d_test.hip instances.hip LABELS sanitize)
target_link_libraries(moe_test PRIVATE cohort_moe_support cohort_test_support)
