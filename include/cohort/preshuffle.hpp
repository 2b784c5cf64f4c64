// Prepares weights for grouped GEMM: Preshuffle and ConvertToFnuz. Each `run` checks its arguments
// and enqueues one kernel.
#pragma once

#include <cstdint>

#include "cohort/kernel/weights/kernels.hpp"
#include "cohort/op/common/unmatched.hpp"
#include "cohort/preshuffle_host.hpp"
#include "cohort/runtime/launch.hpp"

namespace cohort {

template <class T>
Status run(const Preshuffle<T>& args, Stream stream = {}) {
  using Kernel = detail::ShuffleKernel;
  detail::ShuffleMap map;
  Device device{};
  COHORT_DETAIL_TRY(detail::check_preshuffle(args, map));
  COHORT_DETAIL_TRY(current_device(device));
  return detail::launch<Kernel>({reinterpret_cast<const std::uint8_t*>(args.weights),
                                 reinterpret_cast<std::uint8_t*>(args.shuffled), map},
                                Kernel::blocks(map.chunks(), device), stream);
}

template <class Ocp, class Scale>
Status run(const ConvertToFnuz<Ocp, Scale>& given, Stream stream = {}) {
  using Kernel = detail::FnuzKernel<Ocp, Scale>;
  ConvertToFnuz<Ocp, Scale> args = given;
  Device device{};
  COHORT_DETAIL_TRY(detail::check_conversion(args));
  COHORT_DETAIL_TRY(current_device(device));
  const std::int64_t chunks = detail::ceil_div<std::int64_t>(args.code_count, detail::chunk_bytes);
  return detail::launch<Kernel>({args.codes, args.fnuz_codes, args.code_count, args.scales,
                                 args.fnuz_scales, args.scale_count},
                                Kernel::blocks(detail::max(chunks, args.scale_count), device),
                                stream);
}

}  // namespace cohort
