#include "conv/operands.hpp"

#include "support/device.hpp"
#include "support/error.hpp"
#include "support/random.hpp"

namespace cohort::harness {
namespace {

TensorLayout image_layout(const ConvProblem& problem, const Index& sizes,
                          const std::optional<ImageStrides>& strides) {
  return {problem.type, sizes, strides ? listed(*strides) : packed_strides(sizes, problem.layout)};
}

TensorLayout filter_layout(const ConvProblem& problem) {
  const Index sizes = w_sizes(problem.shape);
  return {problem.w_type(), sizes,
          problem.w_strides ? listed(problem.shape, *problem.w_strides)
                            : packed_strides(sizes, problem.filter_layout)};
}

template <class Operands>
auto& result_of(Operands& operands) {
  if (operands.call.direction == Direction::forward) return operands.y;
  return operands.call.direction == Direction::backward_data ? operands.x : operands.w;
}

}  // namespace

ConvOperands::ConvOperands(const ConvProblem& problem) : call(problem.call()) {
  support::check(check(problem.shape));
  const TensorLayout x_layout = image_layout(problem, x_sizes(problem.shape), problem.x_strides);
  const TensorLayout y_layout = image_layout(problem, y_sizes(problem.shape), problem.y_strides);
  const TensorLayout w_layout = filter_layout(problem);
  support::require_device_memory(
      x_layout.span_bytes() + w_layout.span_bytes() + y_layout.span_bytes(), "x, w and y");
  x = {x_layout, problem.x_placement};
  w = {w_layout, problem.w_placement};
  y = {y_layout, problem.y_placement};
  call.x.data = call.dx.data = x.data();
  call.w.data = call.dw.data = w.data();
  call.dy.data = call.y.data = y.data();
}

const DeviceTensor& ConvOperands::result() const { return result_of(*this); }
DeviceTensor& ConvOperands::result() { return result_of(*this); }

std::array<DeviceTensor*, 2> ConvOperands::inputs() {
  return {&result() == &x ? &y : &x, &result() == &w ? &y : &w};
}

void ConvOperands::fill_random(std::uint64_t seed) {
  support::Random seeds(seed);
  for (const DeviceTensor* input : inputs()) input->fill_random(seeds.bits());
}

}  // namespace cohort::harness
