# Host code that the programs, the tests and the benchmark share. Include it as "support/NAME.hpp".
cohort_add_library(cohort_support
  data_folders.cpp device.hip device_buffer.cpp device_matrix.cpp element.cpp npy.cpp options.cpp
  pasted_line.cpp program.cpp program_name.cpp random.cpp tolerance.cpp)
target_include_directories(cohort_support PUBLIC ${PROJECT_SOURCE_DIR}/example)
