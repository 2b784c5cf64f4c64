# The set-up and the reference, which the tests and the benchmark also use.
cohort_add_library(cohort_conv_support operands.cpp problem.cpp reference.cpp tensor.cpp)
target_link_libraries(cohort_conv_support PUBLIC cohort_support)

cohort_add_library(cohort_conv_command
  ck_line.cpp ck_tile_line.cpp command.cpp cutlass_kernels.cpp cutlass_line.cpp files.cpp
  miopen_line.cpp)
target_link_libraries(cohort_conv_command PUBLIC cohort_conv_support)

cohort_add_program(cohort_conv main.cpp bias.hip)
target_include_directories(cohort_conv PRIVATE ${PROJECT_SOURCE_DIR}/cmake)
target_link_libraries(cohort_conv PRIVATE cohort_conv_command cohort_conv_instances)
