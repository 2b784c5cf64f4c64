# What tests share. Include it as "test/support/NAME.hpp".
add_library(cohort_test_support INTERFACE)
target_include_directories(cohort_test_support INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(cohort_test_support INTERFACE cohort_support)
