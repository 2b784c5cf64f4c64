# cohort_conv_instances: grouped convolution, precompiled. See docs/conv-instances.md.
option(COHORT_CHANNELS_LAST_ONLY "Keep only NHWGC and its kin in cohort_conv_instances" OFF)

set(layouts nhwgc)
if(NOT COHORT_CHANNELS_LAST_ONLY)
  list(APPEND layouts gnhwc ngchw)
endif()

set(sources)
set(instances)
foreach(layout IN LISTS layouts)
  foreach(operator data weight)
    foreach(type f16 bf16 f32)
      set(instance "instance<ConvKernels::${operator}, ImageLayout::${layout}, Type::${type}>()")
      set(source ${CMAKE_CURRENT_BINARY_DIR}/${operator}_${layout}_${type}.hip)
      configure_file(instance.hip.in ${source} @ONLY)
      list(APPEND sources ${source})
      list(APPEND instances ${instance})
    endforeach()
  endforeach()
endforeach()
list(JOIN instances ",\n      " instances)
configure_file(instances.cpp.in instances.cpp @ONLY)

if(COHORT_BACKEND STREQUAL "emulator")
  # The layouts share their element kernels.
  cohort_join_sources(sources cohort_conv_kernels ${sources})
endif()
cohort_add_library(cohort_conv_instances
  dispatch.cpp ${CMAKE_CURRENT_BINARY_DIR}/instances.cpp ${sources})
add_library(cohort::conv_instances ALIAS cohort_conv_instances)
target_include_directories(cohort_conv_instances PRIVATE ${PROJECT_SOURCE_DIR}/library)
set_target_properties(cohort_conv_instances PROPERTIES
  ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cmake/conv_instances)

cohort_add_library(cohort_conv_bias bias.hip)
target_link_libraries(cohort_conv_bias PUBLIC cohort_instances)
add_library(cohort::instances_conv_bias ALIAS cohort_conv_bias)
