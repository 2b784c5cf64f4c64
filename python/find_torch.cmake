# Runs before project(), and asks Python about its PyTorch. Sets torch_version, torch_includes,
# torch_folders, where its libraries lie, and the default of COHORT_BACKEND.
# find_package(Torch) would bring compiler flags and a list of GPU architectures of its own.
set(torch_query [[
import torch
from torch.utils import cpp_extension
backend = "hip" if torch.version.hip else "cuda" if torch.version.cuda else "emulator"
paths = cpp_extension.include_paths(), cpp_extension.library_paths()
print(backend, torch.__version__, *(":".join(folders) for folders in paths), sep=";", end="")
]])
# An isolated build hides the installed packages through PYTHONPATH.
foreach(environment "" "--unset=PYTHONPATH;--unset=PYTHONNOUSERSITE")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env ${environment} ${Python_EXECUTABLE} -c "${torch_query}"
    OUTPUT_VARIABLE torch_facts ERROR_VARIABLE torch_error RESULT_VARIABLE torch_is_missing)
  if(NOT torch_is_missing)
    break()
  endif()
endforeach()
if(torch_is_missing)
  message(FATAL_ERROR "${Python_EXECUTABLE} has no working PyTorch. Install it first, and then run "
                      "pip install --no-build-isolation.\n${torch_error}")
endif()
list(POP_FRONT torch_facts torch_backend torch_version torch_includes torch_folders)
string(REPLACE ":" ";" torch_includes "${torch_includes}")
string(REPLACE ":" ";" torch_folders "${torch_folders}")

set(COHORT_BACKEND ${torch_backend} CACHE STRING "hip, cuda or emulator; by default, PyTorch's")
if(NOT COHORT_BACKEND STREQUAL "emulator" AND NOT COHORT_BACKEND STREQUAL torch_backend)
  message(FATAL_ERROR "COHORT_BACKEND is ${COHORT_BACKEND}, which the PyTorch of "
                      "${Python_EXECUTABLE} was built without")
endif()

# PyTorch's wheels bring their own HIP runtime, and a second one would not know its streams.
if(COHORT_BACKEND STREQUAL "hip")
  find_file(COHORT_HIP_RUNTIME libamdhip64.so PATHS ${torch_folders} NO_DEFAULT_PATH)
endif()

# The build tool and conda both name GCC here unasked, and only CUDA can use it.
if(NOT COHORT_BACKEND STREQUAL "cuda" AND NOT "$ENV{CXX}" MATCHES "clang")
  unset(ENV{CXX})
endif()
