cohort_add_subdirectories()
