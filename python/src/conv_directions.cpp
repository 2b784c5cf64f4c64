#include "conv_directions.hpp"

#include <c10/util/hash.h>

#include <unordered_map>

#include "cohort/conv_instances.hpp"
#include "instances/conv/bias.hpp"

namespace cohort::pytorch {
namespace {

using precompiled::Direction;

Tensor empty_image(c10::SymIntArrayRef sizes, const Tensor& like, bool channels_last) {
  if (!channels_last) return at::empty_symint(sizes, like.options());
  c10::SymDimVector strides(sizes.size(), 1);
  c10::SymInt step = sizes[1];
  for (std::size_t axis = sizes.size() - 1; axis >= 2; --axis) {
    strides[axis] = step;
    step *= sizes[axis];
  }
  strides[0] = step;
  return at::empty_strided_symint(sizes, strides, like.options());
}

bool has_contiguous_planes(const Tensor& image) {
  c10::SymInt packed = 1;
  for (std::int64_t axis = image.dim() - 1; axis >= 2; packed *= image.sym_size(axis--)) {
    if (image.sym_size(axis) != 1 && image.sym_stride(axis) != packed) return false;
  }
  return true;
}

/// The stride of depth, height or width: 3, 2 or 1 axes from the end, if the tensor has it.
std::int64_t spatial_stride(const Tensor& tensor, int from_end) {
  return tensor.dim() - 2 < from_end ? 0 : tensor.stride(-from_end);
}

/// The arguments that all directions have, once checked.
class ConvProblem {
 public:
  ConvProblem(const Tensor& x, const Tensor& weight, Arguments settings)
      : x_(x),
        weight_(weight),
        stride_(settings[0].toDimVector()),
        padding_(settings[1].toDimVector()),
        dilation_(settings[2].toDimVector()),
        groups_(settings[3].toInt()),
        is_transposed_(settings[4].toBool()),
        output_padding_(settings[5].toDimVector()) {
    check_tensors();
    check_list(stride_, "stride", 1);
    check_list(padding_, "padding", 0, true);
    check_list(dilation_, "dilation", 1);
    check_list(output_padding_, "output_padding", 0);
    const auto is_symbolic = [](const Tensor& tensor) {
      return tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
    };
    if (is_symbolic(x) || is_symbolic(weight)) return;
    shape_ = {.batch = x.size(0),
              .groups = groups_,
              .in_channels = x.size(1) / groups_,
              .out_channels = out_channels().expect_int() / groups_,
              .depth = axis(3),
              .height = axis(2),
              .width = axis(1),
              .transposed = is_transposed_};
    require(check(shape_));
  }

  [[nodiscard]] c10::SymInt out_channels() const {
    return is_transposed_ ? weight_.sym_size(1) * groups_ : weight_.sym_size(0);
  }

  [[nodiscard]] c10::SymDimVector y_sizes() const {
    c10::SymDimVector sizes{x_.sym_size(0), out_channels()};
    for (int i = 0; i < axes(); ++i) {
      const c10::SymInt size = x_.sym_size(i + 2);
      const c10::SymInt excess =
          ((weight_.sym_size(i + 2) - 1) * at(dilation_, i)) + 1 - pad(i, 0) - pad(i, 1);
      sizes.push_back(is_transposed_
                          ? ((size - 1) * at(stride_, i)) + excess + at(output_padding_, i)
                          : ((size - excess) / at(stride_, i)) + 1);
    }
    return sizes;
  }

  void check_gradient(const Tensor& dy) const {
    check_type_and_device(x_, "x", dy);
    check_shape(dy, "dy", y_sizes());
  }

  [[nodiscard]] precompiled::Conv conv(Direction direction, bool channels_last) const {
    const at::ScalarType type = x_.scalar_type();
    return {.direction = direction,
            .type = type == at::kHalf       ? precompiled::Type::f16
                    : type == at::kBFloat16 ? precompiled::Type::bf16
                                            : precompiled::Type::f32,
            .layout = channels_last ? ImageLayout::nhwgc : ImageLayout::ngchw,
            .shape = shape_,
            .allow_tf32 =
                type == at::kFloat && at::globalContext().allowTF32CuDNN(at::Float32Op::CONV)};
  }

  template <class Void>
  Image<Void> image(Void* data, const Tensor& tensor) const {
    return {data, ImageStrides{.batch = tensor.stride(0),
                               .group = tensor.size(1) / groups_ * tensor.stride(1),
                               .channel = tensor.stride(1),
                               .depth = spatial_stride(tensor, 3),
                               .height = spatial_stride(tensor, 2),
                               .width = spatial_stride(tensor, 1)}};
  }

  template <class Void>
  Filter<Void> filter(Void* data, const Tensor& tensor) const {
    return {.data = data,
            .strides = FilterStrides{.group = tensor.size(0) / groups_ * tensor.stride(0),
                                     .out_channel = tensor.stride(is_transposed_ ? 1 : 0),
                                     .in_channel = tensor.stride(is_transposed_ ? 0 : 1),
                                     .depth = spatial_stride(tensor, 3),
                                     .height = spatial_stride(tensor, 2),
                                     .width = spatial_stride(tensor, 1)}};
  }

  /// Each thread plans a problem once. The hash only finds a plan: cohort refuses a wrong one,
  /// before it launches anything.
  void launch(DeviceCall& call, precompiled::Conv& conv, const void* bias = nullptr) const {
    constexpr std::size_t most_plans = 4096;
    thread_local std::unordered_map<std::size_t, ConvPlan> plans;
    if (plans.size() == most_plans) plans.clear();
    const auto [entry, is_new] = plans.try_emplace(hash(conv));
    ConvPlan& plan = entry->second;
    const auto run = [&] {
      conv.plan = &plan;
      const Workspace workspace = call.workspace(plan.workspace_bytes);
      return bias == nullptr ? precompiled::run(conv, workspace, call.stream())
                             : precompiled::run_with_bias(conv, bias, workspace, call.stream());
    };
    Status status;
    if (!is_new) status = run();
    if (is_new || status.code() == StatusCode::invalid_argument) {
      conv.plan = nullptr;
      require(precompiled::plan(conv, plan));
      status = run();
    }
    require(status);
    call.finish();
  }

 private:
  /// A single value stands for all axes.
  static std::int64_t at(at::IntArrayRef list, int axis) {
    return list[list.size() == 1 ? 0 : axis];
  }

  [[nodiscard]] int axes() const { return static_cast<int>(x_.dim()) - 2; }

  [[nodiscard]] std::int64_t pad(int axis, int side) const {
    return std::ssize(padding_) == 2 * axes() ? padding_[(2 * axis) + side] : at(padding_, axis);
  }

  [[nodiscard]] std::size_t hash(const precompiled::Conv& conv) const {
    std::size_t sum = c10::get_hash(conv.direction, conv.type, conv.allow_tf32, groups_);
    for (const at::IntArrayRef list :
         {x_.sizes(), x_.strides(), weight_.sizes(), weight_.strides(), at::IntArrayRef(stride_),
          at::IntArrayRef(padding_), at::IntArrayRef(dilation_)}) {
      for (const std::int64_t value : list) sum = (sum * 1000003) + value;
    }
    return sum;
  }

  [[nodiscard]] ConvAxis axis(int from_end) const {
    const int i = axes() - from_end;
    if (i < 0) return {};
    return {.size = x_.size(i + 2),
            .filter = weight_.size(i + 2),
            .stride = at(stride_, i),
            .dilation = at(dilation_, i),
            .pad_before = pad(i, 0),
            .pad_after = pad(i, 1),
            .output_padding = at(output_padding_, i)};
  }

  void check_tensors() const {
    real_scalar(x_.scalar_type(), "x.dtype");
    check_type_and_device(weight_, "weight", x_);
    TORCH_CHECK_VALUE(axes() >= 1 && axes() <= 3, "x.shape = ", x_.sym_sizes(),
                      ": must be a batch, channels and 1 to 3 more axes");
    TORCH_CHECK_VALUE(weight_.dim() == x_.dim(), "weight.shape = ", weight_.sym_sizes(),
                      ": must have as many axes as x, ", x_.dim());
    TORCH_CHECK_VALUE(groups_ >= 1 && weight_.sym_size(0) % groups_ == 0, "groups = ", groups_,
                      ": must be a positive divisor of weight.shape[0], ", weight_.sym_size(0));
    const c10::SymInt width = is_transposed_ ? weight_.sym_size(0) / groups_ : weight_.sym_size(1);
    TORCH_CHECK_VALUE(x_.sym_size(1) % groups_ == 0 && x_.sym_size(1) / groups_ == width,
                      "x.shape = ", x_.sym_sizes(), ": must have ", width, " channels for each of ",
                      groups_, " groups");
  }

  void check_list(at::IntArrayRef list, const char* name, std::int64_t least,
                  bool may_have_sides = false) const {
    const auto count = std::ssize(list);
    TORCH_CHECK_VALUE(count == 1 || count == axes() || (may_have_sides && count == 2 * axes()),
                      name, " = ", list, ": must have one value, or ",
                      may_have_sides ? "one or two" : "one", " for each of ", axes(), " axes");
    TORCH_CHECK_VALUE(std::ranges::min(list) >= least, name, " = ", list, ": must be at least ",
                      least);
  }

  const Tensor& x_;
  const Tensor& weight_;
  at::DimVector stride_;
  at::DimVector padding_;
  at::DimVector dilation_;
  std::int64_t groups_;
  bool is_transposed_;
  at::DimVector output_padding_;
  ConvShape shape_;
};

}  // namespace

bool is_channels_last(const Tensor& image) {
  return image.sym_stride(1) == 1 && image.sym_size(1) != 1 &&
         std::ranges::any_of(image.sym_sizes().slice(2),
                             [](const c10::SymInt& size) { return size != 1; });
}

Tensor in_format(const Tensor& image, bool channels_last) {
  if (!channels_last) return has_contiguous_planes(image) ? image : image.contiguous();
  if (image.sym_stride(1) == 1 || image.sym_size(1) == 1) return image;
  return image.movedim(1, -1).contiguous().movedim(-1, 1);
}

Tensor convolve(Arguments arguments) {
  const Tensor& x = arguments[0].toTensor();
  const Tensor& weight = arguments[1].toTensor();
  const Tensor bias = tensor_of(arguments[2]);
  const ConvProblem problem(x, weight, arguments.slice(3));
  check_type_and_device(bias, "bias", x);
  check_shape(bias, "bias", problem.out_channels());
  const bool channels_last = is_channels_last(x);
  Tensor y = empty_image(problem.y_sizes(), x, channels_last);
  if (y.is_meta()) return y;

  const Tensor source = in_format(x, channels_last);
  DeviceCall call(y);
  precompiled::Conv conv = problem.conv(Direction::forward, channels_last);
  conv.x = problem.image(call.input(source), source);
  conv.w = problem.filter(call.input(weight), weight);
  conv.y = problem.image(call.output(y), y);
  problem.launch(call, conv, packed_input(call, bias));
  return y;
}

Tensor input_gradient(Arguments arguments) {
  const Tensor& dy = arguments[0].toTensor();
  const Tensor& x = arguments[1].toTensor();
  const Tensor& weight = arguments[2].toTensor();
  const ConvProblem problem(x, weight, arguments.slice(3));
  problem.check_gradient(dy);
  const bool channels_last = is_channels_last(x);
  Tensor dx = empty_image(x.sym_sizes(), x, channels_last);
  if (dx.is_meta()) return dx;

  const Tensor source = in_format(dy, channels_last);
  DeviceCall call(dx);
  precompiled::Conv conv = problem.conv(Direction::backward_data, channels_last);
  conv.dy = problem.image(call.input(source), source);
  conv.w = problem.filter(call.input(weight), weight);
  conv.dx = problem.image(call.output(dx), dx);
  problem.launch(call, conv);
  return dx;
}

Tensor weight_gradient(Arguments arguments) {
  const Tensor& dy = arguments[0].toTensor();
  const Tensor& x = arguments[1].toTensor();
  const Tensor& weight = arguments[2].toTensor();
  const ConvProblem problem(x, weight, arguments.slice(3));
  problem.check_gradient(dy);
  // Autograd would copy a gradient whose strides are not its parameter's.
  Tensor dw = at::empty_like(weight);
  if (dw.is_meta()) return dw;

  const bool channels_last = is_channels_last(x);
  const Tensor x_source = in_format(x, channels_last);
  const Tensor dy_source = in_format(dy, channels_last);
  DeviceCall call(dw);
  precompiled::Conv conv = problem.conv(Direction::backward_weight, channels_last);
  conv.x = problem.image(call.input(x_source), x_source);
  conv.dy = problem.image(call.input(dy_source), dy_source);
  conv.dw = problem.filter(call.output(dw), dw);
  problem.launch(call, conv);
  return dw;
}

}  // namespace cohort::pytorch
