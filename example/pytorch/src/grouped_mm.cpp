// cohort::grouped_mm. The gradients of each of its two forms are again those two forms.
#include <ATen/ops/empty.h>

#include "instances/call.hpp"
#include "operator.hpp"

namespace cohort::pytorch {
namespace {

void check_arguments(const Tensor& a, const Tensor& b, const Tensor& offs) {
  TORCH_CHECK_VALUE(a.scalar_type() == at::kHalf || a.scalar_type() == at::kBFloat16,
                    "a.dtype = ", a.scalar_type(), ": must be float16 or bfloat16");
  check_type_and_device(b, "b", a);
  check_device(offs, "offs", a);
  TORCH_CHECK_VALUE(a.dim() == 2, "a.shape = ", a.sym_sizes(), ": must have 2 axes");
  TORCH_CHECK_VALUE(b.dim() == 2 || b.dim() == 3, "b.shape = ", b.sym_sizes(),
                    ": must have 2 or 3 axes");
  TORCH_CHECK_VALUE(b.sym_size(-2).sym_eq(a.sym_size(1)).expect_true(__FILE__, __LINE__),
                    "b.shape = ", b.sym_sizes(), ": must have a row for each of a's ",
                    a.sym_size(1), " columns");
  TORCH_CHECK_VALUE(offs.scalar_type() == at::kInt, "offs.dtype = ", offs.scalar_type(),
                    ": must be int32");
  TORCH_CHECK_VALUE(offs.dim() == 1, "offs.shape = ", offs.sym_sizes(), ": must have 1 axis");
  TORCH_CHECK_VALUE(b.dim() == 2 || offs.sym_size(0) == b.sym_size(0),
                    "offs.shape = ", offs.sym_sizes(), ": must have an end for each of b's ",
                    b.sym_size(0), " groups");
}

/// A matrix, or a stack of them, as lines that are contiguous and do not overlap.
class Lines {
 public:
  static bool fits(const Tensor& tensor, Layout layout) {
    const int along = layout == Layout::row_major ? -1 : -2;
    const int across = layout == Layout::row_major ? -2 : -1;
    // cohort reads a stride of 0 as packed, and PyTorch as a broadcast.
    return (tensor.size(along) <= 1 || tensor.stride(along) == 1) &&
           (tensor.size(across) <= 1 || tensor.stride(across) >= tensor.size(along)) &&
           (tensor.dim() == 2 || tensor.size(0) <= 1 || tensor.stride(0) != 0);
  }

  /// Copies the tensor only if it does not fit.
  Lines(const Tensor& tensor, Layout layout)
      : tensor_(fits(tensor, layout)          ? tensor
                : layout == Layout::row_major ? tensor.contiguous()
                                              : tensor.mT().contiguous().mT()),
        across_(layout == Layout::row_major ? -2 : -1) {}

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  [[nodiscard]] std::int64_t stride() const { return stride_of(across_); }
  [[nodiscard]] std::int64_t group_stride() const { return tensor_.dim() == 3 ? stride_of(0) : 0; }

 private:
  [[nodiscard]] std::int64_t stride_of(int axis) const {
    return tensor_.size(axis) <= 1 ? 0 : tensor_.stride(axis);
  }

  Tensor tensor_;
  int across_;
};

Tensor multiply(const Tensor& a, const Tensor& b, const Tensor& offs) {
  check_arguments(a, b, offs);
  const bool cuts_k = b.dim() == 2;
  Tensor e = cuts_k
                 ? at::empty_symint({offs.sym_size(0), a.sym_size(0), b.sym_size(1)}, a.options())
                 : at::empty_symint({a.sym_size(0), b.sym_size(2)}, a.options());
  if (e.is_meta() || e.numel() == 0) return e;

  const Layout b_layout =
      !cuts_k && Lines::fits(b, Layout::column_major) ? Layout::column_major : Layout::row_major;
  const Lines a_lines(a, cuts_k ? Layout::column_major : Layout::row_major);
  const Lines b_lines(b, b_layout);
  const Tensor ends = offs.contiguous();
  DeviceCall call(e);
  const void* a_data = call.input(a_lines.tensor());
  const void* b_data = call.input(b_lines.tensor());
  const auto* end_data = static_cast<const std::int32_t*>(call.input(ends));
  const auto launch = [&](const auto& gemm) {
    using precompiled::Scalar;
    const auto type = a.scalar_type() == at::kBFloat16 ? Scalar::bf16 : Scalar::f16;
    const precompiled::Call instance{
        {.op = cuts_k ? precompiled::Operator::ragged_k : precompiled::Operator::ragged_m,
         .in = type,
         .b = type,
         .out = type,
         .a_layout = cuts_k ? Layout::column_major : Layout::row_major,
         .b_layout = b_layout},
        &gemm};
    Plan plan{};
    require(instance.plan(plan));
    require(instance.run(call.workspace(plan.workspace_bytes), call.stream()));
  };
  if (cuts_k) {
    launch(RaggedKGemm<void>{.a = a_data,
                             .b = b_data,
                             .e = call.output(e),
                             .depth_ends = end_data,
                             .groups = ends.size(0),
                             .m = a.size(0),
                             .n = b.size(-1),
                             .max_depth = a.size(1),
                             .a_stride = a_lines.stride(),
                             .b_stride = b_lines.stride()});
  } else {
    launch(GroupedGemm<void>{.a = a_data,
                             .b = b_data,
                             .e = call.output(e),
                             .row_ends = end_data,
                             .groups = ends.size(0),
                             .max_rows = a.size(0),
                             .n = b.size(-1),
                             .k = a.size(1),
                             .a_stride = a_lines.stride(),
                             .b_stride = b_lines.stride(),
                             .b_group_stride = b_lines.group_stride(),
                             .zero_unused_rows = true});
  }
  call.finish();
  return e;
}

Tensor grouped_mm(const Tensor& a, const Tensor& b, const Tensor& offs) {
  static const auto handle = find_operator<decltype(multiply)>("cohort::grouped_mm");
  return handle.call(a, b, offs);
}

struct GroupedMm : torch::autograd::Function<GroupedMm> {
  static Tensor forward(AutogradContext* context, const Tensor& a, const Tensor& b,
                        const Tensor& offs) {
    context->save_for_backward({a, b, offs});
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    return grouped_mm(a, b, offs);
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const Tensor& a = saved[0];
    const Tensor& b = saved[1];
    const Tensor& offs = saved[2];
    const Tensor& de = gradients[0];
    Tensor da;
    Tensor db;
    if (context->needs_input_grad(0)) {
      da = b.dim() == 3 ? grouped_mm(de, b.mT(), offs) : grouped_mm(b, de.mT(), offs).mT();
    }
    if (context->needs_input_grad(1)) {
      // Weights stored [groups, n, k] get their gradient in that order, which spares a copy.
      const bool is_transposed = b.dim() == 3 && b.sym_stride(1) == 1;
      db = is_transposed ? grouped_mm(de.mT(), a, offs).mT() : grouped_mm(a.mT(), de, offs);
    }
    return {da, db, Tensor()};
  }
};

Tensor with_autograd(const Tensor& a, const Tensor& b, const Tensor& offs) {
  if (is_differentiated(a, b)) return GroupedMm::apply(a, b, offs);
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return grouped_mm(a, b, offs);
}

Tensor with_autocast(const Tensor& a, const Tensor& b, const Tensor& offs) {
  const c10::impl::ExcludeDispatchKeyGuard below_autocast(DeviceCall::autocast_key);
  return grouped_mm(autocast(a), autocast(b), offs);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  library.def("grouped_mm(Tensor a, Tensor b, Tensor offs) -> Tensor",
              {at::Tag::pt2_compliant_tag});
  register_kernel(library, "grouped_mm", TORCH_FN(multiply));
  library.impl("grouped_mm", torch::dispatch(c10::DispatchKey::Autograd, TORCH_FN(with_autograd)));
  library.impl("grouped_mm", torch::dispatch(DeviceCall::autocast_key, TORCH_FN(with_autocast)));
}

}  // namespace cohort::pytorch
