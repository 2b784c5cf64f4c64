# Someone else's project. Each folder of programs/ is a program.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX ${GPU_LANGUAGE})
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
enable_testing()

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(cohort GIT_REPOSITORY ${GIT_URL} GIT_TAG main
                       SOURCE_DIR ${CMAKE_SOURCE_DIR}/../cohort)
  FetchContent_MakeAvailable(cohort)
else()
  find_package(cohort ${WANTED} REQUIRED ${COMPONENTS})
  find_package(cohort REQUIRED)  # As when a second dependency also asks.
endif()
if(TARGET Boost::context)
  message(FATAL_ERROR "cohort's choice of Boost reached the project")
endif()

file(GLOB names RELATIVE ${CMAKE_SOURCE_DIR}/programs programs/*)
foreach(name IN LISTS names)
  file(GLOB sources programs/${name}/*)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${LIBRARIES})
endforeach()

# Does not use cohort.
file(CONFIGURE OUTPUT bystander.cpp CONTENT "int bystander;")
add_library(bystander OBJECT ${CMAKE_BINARY_DIR}/bystander.cpp)
