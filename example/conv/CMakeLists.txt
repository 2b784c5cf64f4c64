cohort_add_program(cohort_conv main.cpp)
target_link_libraries(cohort_conv
  PRIVATE cohort_conv_command cohort::conv_instances cohort::instances_conv_bias)
