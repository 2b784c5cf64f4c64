// Per-group quantization and its inverse: cohort::Quantize, cohort::Dequantize and cohort::run.
#pragma once

#include "cohort/op/quant/arguments.hpp"
#include "cohort/op/quant/run.hpp"
