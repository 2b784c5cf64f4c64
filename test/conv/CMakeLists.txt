cohort_add_test(conv_arguments_test arguments_test.cpp LABELS host sanitize)
