if(COHORT_BACKEND STREQUAL "emulator")
  cohort_add_script_test(misuse templates LABELS host)
endif()
