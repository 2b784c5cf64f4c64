// cohort::grouped_mm and cohort::masked_grouped_mm. Their gradients are again forms of these.
#include "autograd.hpp"
#include "split_float.hpp"

namespace cohort::pytorch {
namespace {

Tensor packed(const Tensor& tensor, Layout layout) {
  return layout == Layout::row_major ? tensor.contiguous() : tensor.mT().contiguous().mT();
}

/// A matrix, or a stack of them, as lines that are contiguous and do not overlap.
class Lines {
 public:
  /// The tensor's own layout, if it has one.
  static Layout layout_of(const Tensor& tensor, Layout usual) {
    const Layout other = usual == Layout::row_major ? Layout::column_major : Layout::row_major;
    return !fits(tensor, usual) && fits(tensor, other) ? other : usual;
  }

  /// Copies the tensor only if it does not fit.
  Lines(DeviceCall& call, const Tensor& given, Layout order) : layout(order) {
    const Tensor tensor = fits(given, order) ? given : packed(given, order);
    const auto stride_of = [&](int axis) {
      return tensor.size(axis) <= 1 ? 0 : tensor.stride(axis);
    };
    data = call.input(tensor);
    stride = stride_of(order == Layout::row_major ? -2 : -1);
    group_stride = tensor.dim() == 3 ? stride_of(0) : 0;
  }

  Layout layout;
  const void* data;
  std::int64_t stride;
  std::int64_t group_stride;

 private:
  static bool fits(const Tensor& tensor, Layout layout) {
    const int along = layout == Layout::row_major ? -1 : -2;
    const int across = layout == Layout::row_major ? -2 : -1;
    // cohort reads a stride of 0 as packed, and PyTorch as a broadcast.
    return (tensor.size(along) <= 1 || tensor.stride(along) == 1) &&
           (tensor.size(across) <= 1 || tensor.stride(across) >= tensor.size(along)) &&
           (tensor.dim() == 2 || tensor.size(0) <= 1 || tensor.stride(0) != 0);
  }
};

precompiled::Signature half_gemm(precompiled::Operator form, const Tensor& e, const Lines& a,
                                 const Lines& b) {
  const Scalar out = scalar(e.scalar_type());
  const Scalar in = out == Scalar::f32 ? Scalar::bf16 : out;
  return {.op = form, .in = in, .b = in, .out = out, .a_layout = a.layout, .b_layout = b.layout};
}

/// Calls `multiply` with 16-bit operands, which writes to `e`. fp32 ones become parts in the only
/// layouts that have an fp32 result: `a_layout`, and for b the other.
template <class Multiply>
void multiply_halves(const Tensor& a, const Tensor& b, const Tensor& e, Layout a_layout,
                     const Multiply& multiply) {
  if (is_half(e.scalar_type())) {
    multiply(a, b);
  } else {
    multiply_in_parts(packed(a, a_layout), packed(b.mT(), a_layout).mT(), e, multiply);
  }
}

void check_operands(const Tensor& a, const Tensor& b) {
  real_scalar(a.scalar_type(), "a.dtype");
  check_type_and_device(b, "b", a);
  for (const auto& [name, tensor] : {std::pair("a", a), std::pair("b", b)}) {
    TORCH_CHECK_VALUE(tensor.dim() == 2 || tensor.dim() == 3, name, ".shape = ", tensor.sym_sizes(),
                      ": must have 2 or 3 axes");
  }
  TORCH_CHECK_VALUE(same_size(b.sym_size(-2), a.sym_size(-1)), "b.shape = ", b.sym_sizes(),
                    ": must have a row for each of a's ", a.sym_size(-1), " columns");
  TORCH_CHECK_VALUE(a.dim() == 2 || b.dim() == 2 || same_size(b.sym_size(0), a.sym_size(0)),
                    "b.shape = ", b.sym_sizes(), ": must have as many groups as a, ",
                    a.sym_size(0));
}

/// `e` may be the transpose of a contiguous matrix.
void multiply_ragged_rows(const Tensor& a, const Tensor& b, const Tensor& offs, const Tensor& e) {
  DeviceCall call(e);
  const Lines rows(call, a, Layout::row_major);
  const Lines stack(call, b, Lines::layout_of(b, Layout::column_major));
  launch(call, half_gemm(precompiled::Operator::ragged_m, e, rows, stack),
         GroupedGemm<void>{.a = rows.data,
                           .b = stack.data,
                           .e = call.output(e),
                           .row_ends = packed_input<std::int32_t>(call, offs),
                           .groups = b.size(0),
                           .max_rows = a.size(0),
                           .n = b.size(2),
                           .k = a.size(1),
                           .a_stride = rows.stride,
                           .b_stride = stack.stride,
                           .b_group_stride = stack.group_stride,
                           .e_layout = e.is_contiguous() ? Layout::row_major : Layout::column_major,
                           .zero_unused_rows = true});
}

void multiply_ragged_depth(const Tensor& a, const Tensor& b, const Tensor& offs, const Tensor& e) {
  DeviceCall call(e);
  const Lines left(call, a, Layout::column_major);
  const Lines right(call, b, Layout::row_major);
  launch(call, half_gemm(precompiled::Operator::ragged_k, e, left, right),
         RaggedKGemm<void>{.a = left.data,
                           .b = right.data,
                           .e = call.output(e),
                           .depth_ends = packed_input<std::int32_t>(call, offs),
                           .groups = offs.size(0),
                           .m = a.size(0),
                           .n = b.size(1),
                           .max_depth = a.size(1),
                           .a_stride = left.stride,
                           .b_stride = right.stride});
}

void multiply_batch(const Tensor& a, const Tensor& b, const Tensor& e) {
  DeviceCall call(e);
  const Lines right(call, b, Lines::layout_of(b, Layout::column_major));
  // The library has no instance for two column-major operands.
  const Lines left(call, a,
                   right.layout == Layout::row_major ? Lines::layout_of(a, Layout::row_major)
                                                     : Layout::row_major);
  auto* results = static_cast<std::byte*>(call.output(e));
  std::vector<GemmGroup<void>> groups;
  for (std::int64_t i = 0; i < a.size(0); ++i) {
    const auto matrix = [&](const Lines& stack) {
      return static_cast<const std::uint16_t*>(stack.data) + (i * stack.group_stride);
    };
    groups.push_back({.a = a.numel() == 0 ? nullptr : matrix(left),
                      .b = a.numel() == 0 ? nullptr : matrix(right),
                      .e = results + (i * e.stride(0) * e.element_size()),
                      .m = a.size(1),
                      .n = b.size(2),
                      .k = a.size(2),
                      .a_stride = left.stride,
                      .b_stride = right.stride});
  }
  launch(call, half_gemm(precompiled::Operator::list, e, left, right),
         GroupedGemmList<void>{.groups = groups});
}

/// The other rows of `e` stay as they are.
void multiply_counted_rows(const Tensor& a, const Tensor& b, const Tensor& counts,
                           std::int64_t expected_rows, const Tensor& e) {
  DeviceCall call(e);
  const Lines rows(call, a.flatten(0, 1), Layout::row_major);
  const Lines stack(call, b, Lines::layout_of(b, Layout::column_major));
  launch(call, half_gemm(precompiled::Operator::masked, e, rows, stack),
         MaskedGemm<void>{.a = rows.data,
                          .b = stack.data,
                          .e = call.updated(e),
                          .row_counts = packed_input<std::int32_t>(call, counts),
                          .groups = a.size(0),
                          .max_rows = a.size(1),
                          .n = b.size(2),
                          .k = a.size(2),
                          .a_stride = rows.stride,
                          .b_stride = stack.stride,
                          .b_group_stride = stack.group_stride,
                          .expected_rows = expected_rows});
}

Tensor multiply_groups(const Tensor& a, const Tensor& b, const OptionalTensor& given) {
  check_operands(a, b);
  const Tensor offs = or_undefined(given);
  const bool is_batch = a.dim() == 3 && b.dim() == 3;
  TORCH_CHECK_VALUE(offs.defined() != is_batch, is_batch ? "offs = a tensor" : "offs = None",
                    ": must be given unless both a and b have 3 axes");
  check_indices(offs, "offs", 1, a);
  c10::SymDimVector sizes{a.sym_size(-2), b.sym_size(-1)};
  if (a.dim() == b.dim()) {
    sizes.insert(sizes.begin(), is_batch ? a.sym_size(0) : offs.sym_size(0));
  } else {
    const c10::SymInt groups = (a.dim() == 3 ? a : b).sym_size(0);
    TORCH_CHECK_VALUE(same_size(offs.sym_size(0), groups), "offs.shape = ", offs.sym_sizes(),
                      ": must have an end for each of ", a.dim() == 3 ? "a's " : "b's ", groups,
                      " groups");
  }
  Tensor e = at::empty_symint(sizes, a.options());
  if (e.is_meta() || e.numel() == 0) return e;

  const bool cuts_depth = a.dim() == 2 && b.dim() == 2;
  const auto multiply = [&](const Tensor& left, const Tensor& right) {
    if (is_batch) {
      multiply_batch(left, right, e);
    } else if (cuts_depth) {
      multiply_ragged_depth(left, right, offs, e);
    } else if (a.dim() == 3) {
      multiply_ragged_rows(right.mT(), left.mT(), offs, e.mT());
    } else {
      multiply_ragged_rows(left, right, offs, e);
    }
  };
  multiply_halves(a, b, e, cuts_depth ? Layout::column_major : Layout::row_major, multiply);
  return e;
}

Tensor multiply_masked(const Tensor& a, const Tensor& b, const Tensor& counts,
                       std::int64_t expected_rows) {
  check_operands(a, b);
  check_axes(a, "a", 3);
  check_axes(b, "b", 3);
  check_indices(counts, "counts", 1, a);
  check_shape(counts, "counts", a.sym_size(0));
  Tensor e = at::zeros_symint({a.sym_size(0), a.sym_size(1), b.sym_size(2)}, a.options());
  if (e.is_meta() || e.numel() == 0) return e;

  multiply_halves(a, b, e, Layout::row_major, [&](const Tensor& left, const Tensor& right) {
    multiply_counted_rows(left, right, counts, expected_rows, e);
  });
  return e;
}

/// A stack that is stored transposed gets its gradient in that order, which spares a copy.
Tensor product_like(const Tensor& like, const Tensor& a, const Tensor& b, const c10::IValue& offs) {
  static const Operator grouped_mm("cohort::grouped_mm");
  const bool is_transposed = like.sym_stride(-2) == 1 && like.sym_stride(-1) != 1;
  return is_transposed ? grouped_mm({b.mT(), a.mT(), offs}).mT() : grouped_mm({a, b, offs});
}

void grouped_gradients(Arguments arguments, const Tensor& de, ArgumentSet wanted,
                       std::vector<Tensor>& gradients) {
  const Tensor& a = arguments[0].toTensor();
  const Tensor& b = arguments[1].toTensor();
  if (wanted[0]) gradients[0] = product_like(a, de, b.mT(), arguments[2]);
  if (wanted[1]) gradients[1] = product_like(b, a.mT(), de, arguments[2]);
}

void masked_gradients(Arguments arguments, const Tensor& de, ArgumentSet wanted,
                      std::vector<Tensor>& gradients) {
  static const Operator masked_grouped_mm("cohort::masked_grouped_mm");
  const Tensor& a = arguments[0].toTensor();
  const Tensor& b = arguments[1].toTensor();
  if (wanted[0]) gradients[0] = masked_grouped_mm({de, b.mT()}, arguments.slice(2));
  if (!wanted[1]) return;
  const Tensor& counts = arguments[2].toTensor();
  const Tensor is_unused =
      at::arange(a.sym_size(1), counts.options()).unsqueeze(1) >= counts.reshape({-1, 1, 1});
  gradients[1] =
      product_like(b, a.masked_fill(is_unused, 0).mT(), de.masked_fill(is_unused, 0), {});
}

constexpr Derivatives of_grouped_mm{grouped_gradients};
constexpr Derivatives of_masked_grouped_mm{masked_gradients};

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  define<multiply_groups>(library, "grouped_mm",
                          "(Tensor a, Tensor b, Tensor? offs=None) -> Tensor");
  register_derivatives<of_grouped_mm>(library, "grouped_mm");
  register_autocast<with_autocast<0, 1>>(library, "grouped_mm");
  define<multiply_masked>(library, "masked_grouped_mm",
                          "(Tensor a, Tensor b, Tensor counts, int expected_rows=0) -> Tensor");
  register_derivatives<of_masked_grouped_mm>(library, "masked_grouped_mm");
  register_autocast<with_autocast<0, 1>>(library, "masked_grouped_mm");
}

}  // namespace cohort::pytorch
