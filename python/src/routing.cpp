// cohort::route, and the moves of rows around the experts: cohort::dispatch and cohort::combine.
#include "routing.hpp"

#include <tuple>

#include "autograd.hpp"

namespace cohort::pytorch {
namespace {

std::tuple<Tensor, Tensor, Tensor> route(const Tensor& expert_ids, c10::SymInt experts,
                                         const OptionalTensor& given_map,
                                         std::int64_t shared_experts) {
  const Tensor expert_map = or_undefined(given_map);
  check_routing(expert_ids, expert_map, expert_ids);
  TORCH_CHECK_VALUE(experts >= 0, "experts = ", experts, ": must be at least 0");
  TORCH_CHECK_VALUE(shared_experts >= 0, "shared_experts = ", shared_experts,
                    ": must be at least 0");
  const auto options = expert_ids.options().dtype(at::kInt);
  const Tensor slot_rows =
      at::empty_symint({expert_ids.sym_size(0), expert_ids.sym_size(1) + shared_experts}, options);
  experts += shared_experts;
  const Tensor row_ends = at::empty_symint(experts, options);
  const Tensor a_rows = at::empty_symint(slot_rows.sym_numel(), options);
  if (slot_rows.is_meta()) return {row_ends, a_rows, slot_rows};

  DeviceCall call(slot_rows);
  launch(call, {.op = precompiled::Operator::route, .in = scalar(expert_ids.scalar_type())},
         Route<void>{.expert_ids = packed_input(call, expert_ids),
                     .row_ends = static_cast<std::int32_t*>(call.output(row_ends)),
                     .a_rows = static_cast<std::int32_t*>(call.updated(a_rows.fill_(-1))),
                     .slot_rows = static_cast<std::int32_t*>(call.output(slot_rows)),
                     .tokens = expert_ids.size(0),
                     .top_k = expert_ids.size(1),
                     .experts = row_ends.size(0) - shared_experts,
                     .expert_map = packed_input<std::int32_t>(call, expert_map),
                     .global_experts = expert_map.defined() ? expert_map.size(0) : 0,
                     .shared_experts = shared_experts});
  return {row_ends, a_rows, slot_rows};
}

Tensor sum_slots(const Tensor& rows, const Tensor& slot_rows, const OptionalTensor& given_weights) {
  const Scalar type = real_scalar(rows.scalar_type(), "rows.dtype");
  const Tensor weights = or_undefined(given_weights);
  check_axes(rows, "rows", 2);
  check_indices(slot_rows, "slot_rows", 2, rows);
  check_slot_weights(weights, "weights", slot_rows.sym_sizes(), rows);
  Tensor y = at::empty_symint({slot_rows.sym_size(0), rows.sym_size(1)}, rows.options());
  if (y.is_meta() || y.numel() == 0) return y;

  DeviceCall call(y);
  launch(call, {.op = precompiled::Operator::combine, .in = type, .out = type},
         Combine<void>{.e = packed_input(call, rows),
                       .slot_rows = packed_input<std::int32_t>(call, slot_rows),
                       .weights = float_input(call, weights),
                       .y = call.output(y),
                       .tokens = slot_rows.size(0),
                       .top_k = slot_rows.size(1),
                       .max_rows = rows.size(0),
                       .n = rows.size(1)});
  return y;
}

/// It takes slot_rows so that its gradient is a sum in a fixed order.
Tensor gather_tokens(const Tensor& x, const Tensor& a_rows, const Tensor& slot_rows) {
  real_scalar(x.scalar_type(), "x.dtype");
  check_axes(x, "x", 2);
  check_indices(a_rows, "a_rows", 1, x);
  check_indices(slot_rows, "slot_rows", 2, x);
  check_shape(slot_rows, "slot_rows", {x.sym_size(0), slot_rows.sym_size(1)});
  return sum_slots(x, a_rows.unsqueeze(1), {});
}

const Operator& combine_operator() {
  static const Operator op("cohort::combine");
  return op;
}

Tensor names_a_row(const Tensor& slot_rows, const c10::SymInt& rows) {
  return slot_rows.ge(0).logical_and(slot_rows.lt(rows));
}

void dispatch_gradients(Arguments arguments, const Tensor& dy, ArgumentSet /*wanted*/,
                        std::vector<Tensor>& gradients) {
  gradients[0] = combine_operator()({dy, arguments[2], {}});
}

void combine_gradients(Arguments arguments, const Tensor& dy, ArgumentSet wanted,
                       std::vector<Tensor>& gradients) {
  const Tensor& rows = arguments[0].toTensor();
  const Tensor& slot_rows = arguments[1].toTensor();
  const Tensor weights = tensor_of(arguments[2]);
  const c10::SymDimVector sizes{slot_rows.sym_size(0), slot_rows.sym_size(1), rows.sym_size(1)};
  if (wanted[0]) {
    const Tensor parts = weights.defined() ? dy.unsqueeze(1) * weights.unsqueeze(2)
                                           : dy.unsqueeze(1).expand_symint(sizes);
    gradients[0] = slots_to_rows(parts.to(dy.scalar_type()), slot_rows, rows.sym_size(0));
  }
  if (wanted[2]) {
    const Tensor taken = combine_operator()({rows, slot_rows.flatten().unsqueeze(1), {}});
    const Tensor dots = (taken.view_symint(sizes) * dy.to(at::kFloat).unsqueeze(1)).sum(2);
    gradients[2] =
        at::where(names_a_row(slot_rows, rows.sym_size(0)), dots, 0).to(weights.scalar_type());
  }
}

constexpr Derivatives of_dispatch{.gradients = dispatch_gradients, .unsaved = 0b011};
constexpr Derivatives of_combine{combine_gradients};

}  // namespace

void check_routing(const Tensor& expert_ids, const Tensor& expert_map, const Tensor& first) {
  const at::ScalarType type = expert_ids.scalar_type();
  TORCH_CHECK_VALUE(type == at::kInt || type == at::kLong, "expert_ids.dtype = ", type,
                    ": must be int32 or int64");
  check_device(expert_ids, "expert_ids", first);
  check_axes(expert_ids, "expert_ids", 2);
  check_indices(expert_map, "expert_map", 1, first);
  TORCH_CHECK_VALUE(!expert_map.defined() || expert_map.sym_size(0) != 0,
                    "expert_map.shape = [0]: must have an entry for each id");
}

void check_slot_weights(const Tensor& weights, const char* name, c10::SymIntArrayRef slots,
                        const Tensor& first) {
  TORCH_CHECK_VALUE(!weights.defined() || is_real(weights.scalar_type()), name,
                    ".dtype = ", weights.scalar_type(), ": must be float16, bfloat16 or float32");
  check_device(weights, name, first);
  check_shape(weights, name, slots);
}

const float* float_input(DeviceCall& call, const Tensor& weights) {
  return weights.defined() ? packed_input<float>(call, weights.to(at::kFloat)) : nullptr;
}

Tensor slots_to_rows(const Tensor& values, const Tensor& slot_rows, const c10::SymInt& rows) {
  // The slots without a row go to one more, which is dropped.
  c10::SymDimVector sizes(values.sym_sizes().begin() + 1, values.sym_sizes().end());
  sizes[0] = rows + 1;
  const Tensor places = at::where(names_a_row(slot_rows, rows), slot_rows.to(at::kLong), -1);
  const c10::List<OptionalTensor> indices({places});
  return values.new_zeros_symint(sizes).index_put(indices, values, true).narrow_symint(0, 0, rows);
}

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  define<route>(library, "route",
                "(Tensor expert_ids, SymInt experts, Tensor? expert_map=None, "
                "int shared_experts=0) -> (Tensor, Tensor, Tensor)");
  cut_gradient(library, "route");
  define<gather_tokens>(library, "dispatch",
                        "(Tensor x, Tensor a_rows, Tensor slot_rows) -> Tensor");
  register_derivatives<of_dispatch>(library, "dispatch");
  define<sum_slots>(library, "combine",
                    "(Tensor rows, Tensor slot_rows, Tensor? weights=None) -> Tensor");
  register_derivatives<of_combine>(library, "combine");
}

}  // namespace cohort::pytorch
