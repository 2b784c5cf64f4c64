// Each form's arguments without their types, so that checking and planning are compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "cohort/kernel/gemm/kind.hpp"
#include "cohort/op/gemm/arguments.hpp"
#include "cohort/op/gemm/realigned_group.hpp"

namespace cohort::detail {

enum class Form : std::uint8_t { ragged_m, masked, ragged_k, list, device_list };

struct GemmCall {
  Form form;
  GemmKind kind;
  /// A list's groups, on the host or the device.
  const void* list = nullptr;
  /// Otherwise the first group's pointers, with the sizes as the caller gave them. For a list on
  /// the device, the largest sizes to expect.
  AnyGroup bounds;
  std::int64_t groups = 0;
  const std::int32_t* sizes = nullptr;
  /// Of B, or for ragged K of E.
  std::int64_t group_stride = 0;
  std::int64_t expected_rows = 0;
  const std::int32_t* gathered_rows = nullptr;
  std::int32_t* skipped = nullptr;
  int kbatch = 1;
  bool persistent = true;
  bool zero_unused_rows = false;
  bool is_int8 = false;
  const char* e_name = "e";
  /// Of GatedQuantized.
  Scales<const void> e_scales;
  int e_scale_bytes = 0;
  const float* amax_bound = nullptr;
  const std::uint8_t* b_zeros = nullptr;
  int max_compute_units = 0;
  /// Of a Gating, whose bias and products have elements of `gating_bytes`.
  const void* bias = nullptr;
  const float* row_weights = nullptr;
  const void* products = nullptr;
  int gating_bytes = 0;
  /// The copies of a realigned list.
  Chunk* copies = nullptr;

  void default_sizes() {
    const void* output = form == Form::device_list ? list : bounds.e;
    default_to_empty(output, groups, bounds.m, bounds.n, bounds.k, kind.source_rows);
  }

  [[nodiscard]] bool is_packed() const { return form == Form::ragged_m || form == Form::masked; }

  [[nodiscard]] bool has_padded_depth() const {
    return form == Form::ragged_k && kind.scaling == Scaling::block;
  }

  [[nodiscard]] const char* sizes_name() const {
    if (form == Form::ragged_k) return "depth_ends";
    return form == Form::masked ? "row_counts" : "row_ends";
  }

  [[nodiscard]] AnyGroup listed(std::int64_t index) const {
    AnyGroup group;
    std::memcpy(&group, static_cast<const std::byte*>(list) + (index * sizeof group), sizeof group);
    default_to_empty(group.e, group.m, group.n, group.k);
    return kind.is_realigned ? realigned(kind, group) : group;
  }

  /// Everything that a ragged or masked call touches, as one group with the first B or E.
  [[nodiscard]] AnyGroup whole() const {
    AnyGroup group = bounds;
    if (groups == 0) group.k = 0;
    if (groups == 0 && !zero_unused_rows) group.m = 0;
    if (form == Form::masked) group.m *= groups;
    if (has_padded_depth() && group.k != 0) group.k = padded_depth(group.k, groups);
    return group;
  }

  /// For a valid ragged or masked call.
  [[nodiscard]] std::int64_t resolved_group_stride() const {
    const AnyGroup group = whole();
    const Matrix matrix = form == Form::ragged_k ? kind.matrix_e(group) : kind.matrix_b(group);
    if (groups <= 1 || group.m == 0 || matrix.count == 0 || matrix.length == 0) return 0;
    return group_stride != 0 ? group_stride : matrix.span();
  }
};

template <class T>
concept Fp8 = is_fp8(CodeFormatOf<T>::value);

template <class T>
constexpr OperandKind operand_kind(Layout layout) {
  return {sizeof(T), is_4bit<T> ? 2 : 1, layout};
}

/// What is known of a form when compiling. `call(gemm)` gives the rest.
template <class Gemm>
struct FormOf;

template <class Gemm>
concept GemmForm = requires { FormOf<Gemm>::form; };

template <Form which, class InType, class OutType, Layout a, Layout b>
struct BasicForm {
  using In = InType;
  using Out = OutType;
  using OwnParts = void;
  static constexpr Form form = which;
  static constexpr GemmKind kind{operand_kind<ElementOfA<In>>(a),
                                 operand_kind<ElementOfB<In>>(b),
                                 sizeof(Out),
                                 Layout::row_major,
                                 Operands<In>::scaling,
                                 sizeof(typename Operands<In>::Scale),
                                 std::is_same_v<ElementOfB<In>, int4x2>};

  template <class Gemm>
  static GemmCall start(const Gemm& gemm) {
    static_assert(
        kind.scaling != Scaling::weight_only || form == Form::ragged_m || form == Form::masked,
        "WeightOnly operands take a GroupedGemm or a MaskedGemm");
    GemmCall call{.form = form, .kind = kind, .kbatch = gemm.kbatch, .persistent = gemm.persistent};
    call.is_int8 = std::is_same_v<ElementOfA<In>, std::int8_t>;
    if constexpr (form != Form::masked) call.kind.e_layout = gemm.e_layout;
    if constexpr (form != Form::list && form != Form::device_list) {
      call.groups = gemm.groups;
      call.bounds = AnyGroup{.a = gemm.a,
                             .b = gemm.b,
                             .e = gemm.e,
                             .n = gemm.n,
                             .a_stride = gemm.a_stride,
                             .b_stride = gemm.b_stride,
                             .e_stride = gemm.e_stride,
                             .a_scales = bit_cast<Scales<const float>>(gemm.a_scales),
                             .b_scales = bit_cast<Scales<const float>>(gemm.b_scales)};
    }
    if constexpr (form == Form::ragged_m || form == Form::masked) {
      call.bounds.m = gemm.max_rows;
      call.bounds.k = gemm.k;
      call.b_zeros = gemm.b_zeros;
      call.max_compute_units = gemm.max_compute_units;
      call.expected_rows = gemm.expected_rows;
      call.group_stride = gemm.b_group_stride;
    }
    return call;
  }
};

template <class In, class Out, Layout a, Layout b>
struct FormOf<GroupedGemm<In, Out, a, b>> : BasicForm<Form::ragged_m, In, Out, a, b> {
  static GemmCall call(const GroupedGemm<In, Out, a, b>& gemm) {
    GemmCall call = FormOf::start(gemm);
    call.sizes = gemm.row_ends;
    call.zero_unused_rows = gemm.zero_unused_rows;
    return call;
  }
};

template <class In, class Out, Layout b>
struct FormOf<MaskedGemm<In, Out, b>> : BasicForm<Form::masked, In, Out, Layout::row_major, b> {
  static GemmCall call(const MaskedGemm<In, Out, b>& gemm) {
    GemmCall call = FormOf::start(gemm);
    call.sizes = gemm.row_counts;
    return call;
  }
};

template <class In, class Out, Layout a, Layout b>
struct FormOf<RaggedKGemm<In, Out, a, b>> : BasicForm<Form::ragged_k, In, Out, a, b> {
  static GemmCall call(const RaggedKGemm<In, Out, a, b>& gemm) {
    static_assert(
        Operands<In>::scaling == Scaling::block
            ? a == Layout::row_major && b == Layout::column_major
            : sizeof(ElementOfB<In>) == 2 && b != Layout::preshuffled,
        "ragged K takes f16 or bf16 operands that are not preshuffled, or BlockScaled ones "
        "with a row-major A and a column-major B");
    GemmCall call = FormOf::start(gemm);
    call.bounds.m = gemm.m;
    call.bounds.k = gemm.max_depth;
    call.sizes = gemm.depth_ends;
    call.group_stride = gemm.e_group_stride;
    return call;
  }
};

template <class In, class Out, Layout a, Layout b>
struct FormOf<GroupedGemmList<In, Out, a, b>> : BasicForm<Form::list, In, Out, a, b> {
  static GemmCall call(const GroupedGemmList<In, Out, a, b>& gemm) {
    GemmCall call = FormOf::start(gemm);
    call.list = gemm.groups.data();
    call.groups = std::ssize(gemm.groups);
    return call;
  }
};

template <class In, class Out, Layout a, Layout b>
struct FormOf<DeviceGemmList<In, Out, a, b>> : BasicForm<Form::device_list, In, Out, a, b> {
  static GemmCall call(const DeviceGemmList<In, Out, a, b>& gemm) {
    GemmCall call = FormOf::start(gemm);
    call.list = gemm.groups;
    call.groups = gemm.count;
    call.bounds = AnyGroup{.m = gemm.max_m, .n = gemm.max_n, .k = gemm.max_k};
    call.skipped = gemm.skipped;
    return call;
  }
};

template <template <Config, class> class MainLoop, GemmForm Gemm>
struct FormOf<WithPipeline<MainLoop, Gemm>> : FormOf<Gemm> {
  struct OwnParts {
    template <Config config, class Problem>
    using Pipeline = MainLoop<config, Problem>;
  };

  static GemmCall call(const WithPipeline<MainLoop, Gemm>& outer) {
    static_assert(!FormOf::kind.gathered && !FormOf::kind.gated,
                  "WithPipeline takes a GEMM that nothing wraps");
    return FormOf<Gemm>::call(outer.gemm);
  }
};

constexpr GemmKind with(GemmKind kind, bool GemmKind::* feature) {
  kind.*feature = true;
  return kind;
}

template <GemmForm Gemm>
struct FormOf<Gathered<Gemm>> : FormOf<Gemm> {
  static constexpr GemmKind kind = with(FormOf<Gemm>::kind, &GemmKind::gathered);

  static GemmCall call(const Gathered<Gemm>& outer) {
    static_assert(FormOf::form == Form::ragged_m && !FormOf<Gemm>::kind.gathered && !kind.gated,
                  "Gathered takes a GroupedGemm");
    GemmCall call = FormOf<Gemm>::call(outer.gemm);
    call.kind.gathered = true;
    call.kind.source_rows = outer.source_rows;
    call.gathered_rows = outer.a_rows;
    return call;
  }
};

template <GemmForm Gemm, class Activation>
struct FormOf<Gated<Gemm, Activation>> : FormOf<Gemm> {
  static constexpr GemmKind kind = with(FormOf<Gemm>::kind, &GemmKind::gated);

  static GemmCall call(const Gated<Gemm, Activation>& outer) {
    static_assert(FormOf::form != Form::ragged_k && !FormOf<Gemm>::kind.gated,
                  "Gated takes a GEMM that is neither gated nor ragged in K");
    static_assert(std::is_void_v<typename FormOf::OwnParts>, "Gated takes no WithPipeline");
    GemmCall call = FormOf<Gemm>::call(outer.gemm);
    call.kind.gated = true;
    call.kind.gates = outer.gating.gates;
    call.bias = outer.gating.bias;
    call.row_weights = outer.gating.row_weights;
    call.products = outer.gating.products;
    call.gating_bytes = sizeof(*outer.gating.bias);
    return call;
  }
};

template <GemmForm Gemm, class Code, class Scale, class Activation>
struct FormOf<GatedQuantized<Gemm, Code, Scale, Activation>> : FormOf<Gated<Gemm, Activation>> {
  static_assert(Fp8<Code> && ScaleType<Scale>,
                "GatedQuantized writes an fp8 type, with float or e8m0 scales");
  using Unquantized = FormOf<Gated<Gemm, Activation>>;
  static constexpr GemmKind kind = [] {
    GemmKind bytes = Unquantized::kind;
    bytes.e_bytes = 1;
    return bytes;
  }();

  static GemmCall call(const GatedQuantized<Gemm, Code, Scale, Activation>& outer) {
    static_assert(FormOf::form == Form::ragged_m || FormOf::form == Form::masked,
                  "GatedQuantized takes a GroupedGemm, Gathered or MaskedGemm");
    GemmCall call = Unquantized::call({outer.gemm, outer.gating});
    call.kind.e_bytes = 1;
    call.kind.e_layout = Layout::row_major;
    call.bounds.e = outer.q;
    call.bounds.e_stride = outer.q_stride;
    call.e_name = "q";
    call.e_scales = {outer.scales.data, outer.scales.grouping, outer.scales.layout};
    call.e_scale_bytes = sizeof(Scale);
    call.amax_bound = outer.recipe.amax_bound;
    return call;
  }
};

}  // namespace cohort::detail
