// What every convolution algorithm has. One is made from a ConvCall, and then:
//   supports()      whether it could take the call at all
//   estimate()      chooses its own kernel, and gives that one's clocks, or `unfit`
//   ends_search()   optional: whether the later algorithms need not be weighed
//   adopt(tuned)    takes a tuning's kernel in place of that choice, if it is its own and fits
//   choice()        optional: what `estimate` or `adopt` chose, which resume(choice) takes up again
//   plan(plan)      describes the kernel and its workspace, or refuses
//   launch(workspace, stream, epilogue)
#pragma once

#include <cstdint>

#include "cohort/core/conv_geometry.hpp"
#include "cohort/core/rates.hpp"
#include "cohort/runtime/device.hpp"

namespace cohort::detail {

/// In ConvGeometry's terms, so a transposed convolution's forward is `backward_data`.
enum class ConvDirection : std::uint8_t { forward, backward_data, backward_weight };

/// A checked convolution, whatever its types.
struct ConvCall {
  ConvGeometry conv;
  ConvDirection direction;
  int pinned_merge;  ///< 0 if the caller pinned none; likewise pinned_splits.
  int pinned_splits;
  Device device;
  bool allows_tf32 = false;
  bool reuses_packed_weights = false;
  bool has_float_result = false;  ///< From operands of 16 bits.

  /// The image that forward or backward-data writes.
  [[nodiscard]] const ImageGeometry& result() const {
    return direction == ConvDirection::backward_data ? conv.input : conv.output;
  }

  /// The time to read or write 16-bit values in DRAM.
  [[nodiscard]] double clocks_to_move(double values) const {
    const double values_per_clock = rates_of(device.target).memory_bytes / 2;
    return values / values_per_clock / device.compute_units;
  }

  /// The estimate of a depthwise kernel that works on planes. Its rival is restaging, whose halo
  /// kernel halves its own, and needs a workspace as large as the images. On AMD no timing backs
  /// those copies, so they must promise twice that gain.
  [[nodiscard]] double against_restaging(double clocks) const {
    return clocks / (device.target == Target::sm_90 ? 2 : 4);
  }

  /// A lower bound for any kernel: the time to move both images through DRAM once.
  [[nodiscard]] double memory_clocks() const {
    return clocks_to_move(conv.values(conv.input) + conv.values(conv.output));
  }
};

}  // namespace cohort::detail
