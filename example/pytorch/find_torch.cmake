# Asks Python about its PyTorch. Sets torch_backend, torch_includes, and torch_folders, where its
# libraries lie.
# find_package(Torch) would bring compiler flags and a list of GPU architectures of its own.
find_program(Python3_EXECUTABLE NAMES python3 python REQUIRED)
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c [[
import torch
from torch.utils import cpp_extension
backend = "hip" if torch.version.hip else "cuda" if torch.version.cuda else "emulator"
paths = cpp_extension.include_paths(), cpp_extension.library_paths()
print(backend, *(":".join(folders) for folders in paths), sep=";", end="")
]]
  OUTPUT_VARIABLE torch_facts ERROR_VARIABLE torch_error RESULT_VARIABLE torch_is_missing)
if(torch_is_missing)
  message(FATAL_ERROR "${Python3_EXECUTABLE} has no working PyTorch; name another Python with "
                      "-DPython3_EXECUTABLE=...\n${torch_error}")
endif()
list(POP_FRONT torch_facts torch_backend torch_includes torch_folders)
string(REPLACE ":" ";" torch_includes "${torch_includes}")
string(REPLACE ":" ";" torch_folders "${torch_folders}")
