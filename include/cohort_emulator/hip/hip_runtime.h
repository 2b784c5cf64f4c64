// Stand-in for HIP's header: kernels compile as plain C++ and run lane by lane on the CPU.
#pragma once

#include <hip/hip_runtime_api.h>
#include <hip/hip_vector_types.h>

#include <hip/emulator/atomics.hpp>
#include <hip/emulator/control.hpp>
#include <hip/emulator/convert.hpp>
#include <hip/emulator/lanes.hpp>
#include <hip/emulator/language.hpp>
#include <hip/emulator/launch.hpp>
#include <hip/emulator/matrix.hpp>
#include <hip/emulator/memory.hpp>
#include <hip/emulator/shuffle.hpp>
#include <hip/emulator/target.hpp>
