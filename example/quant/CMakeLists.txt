# The program, the tests and the benchmark share one copy of the kernels and of the reference.
cohort_add_library(cohort_quant_reference problem.cpp reference.cpp)
target_link_libraries(cohort_quant_reference PUBLIC cohort_support)
cohort_add_library(cohort_quant_library kernels.hip tensors.cpp)
target_link_libraries(cohort_quant_library PUBLIC cohort_quant_reference)

cohort_add_library(cohort_quant_command command_line.cpp)
target_link_libraries(cohort_quant_command PUBLIC cohort_quant_reference)

cohort_add_program(cohort_quant main.cpp)
target_link_libraries(cohort_quant PRIVATE cohort_quant_command cohort_quant_library)
