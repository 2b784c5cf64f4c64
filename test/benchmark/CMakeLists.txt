if(COHORT_BACKEND STREQUAL "emulator")
  cohort_add_script_test(benchmark run LABELS host)
endif()
cohort_add_script_test(benchmark chart LABELS host)
