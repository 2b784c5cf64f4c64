# The program, the tests and the benchmark share one copy of the kernels and of the reference.
cohort_add_library(cohort_moe_support reference.cpp routing.hip tensor.cpp)
target_link_libraries(cohort_moe_support PUBLIC cohort_quant_reference)
cohort_add_library(cohort_moe_library experts.hip layer.cpp verify.cpp)
target_link_libraries(cohort_moe_library PUBLIC cohort_moe_support)

cohort_add_program(cohort_moe_layer main.cpp)
target_link_libraries(cohort_moe_layer PRIVATE cohort_moe_library)
