# What tests share. Include it as "test/support/NAME.hpp".
cohort_add_library(cohort_test_support emulator_settings.hip)
target_include_directories(cohort_test_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(cohort_test_support PUBLIC cohort_support)
