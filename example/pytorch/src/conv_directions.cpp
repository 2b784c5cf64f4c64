#include "conv_directions.hpp"

#include <ATen/ops/empty_like.h>
#include <ATen/ops/empty_strided.h>

#include "cohort/conv_instances.hpp"
#include "instances/conv/bias.hpp"
#include "operator.hpp"

namespace cohort::pytorch {
namespace {

using precompiled::Direction;

Tensor empty_channels_last(c10::SymIntArrayRef sizes, const at::TensorOptions& options) {
  c10::SymDimVector strides(sizes.size(), 1);
  c10::SymInt step = sizes[1];
  for (std::size_t axis = sizes.size() - 1; axis >= 2; --axis) {
    strides[axis] = step;
    step *= sizes[axis];
  }
  strides[0] = step;
  return at::empty_strided_symint(sizes, strides, options);
}

/// A copy costs far less than the loader that takes any layout.
Tensor channels_last(const Tensor& image) {
  if (image.stride(1) == 1 || image.size(1) == 1) return image;
  return empty_channels_last(image.sym_sizes(), image.options()).copy_(image);
}

/// The stride of depth, height or width: 3, 2 or 1 axes from the end, if the tensor has it.
std::int64_t spatial_stride(const Tensor& tensor, int from_end) {
  return tensor.dim() - 2 < from_end ? 0 : tensor.stride(-from_end);
}

/// The arguments that all directions have, once checked.
class Problem {
 public:
  Problem(const Tensor& x, const Tensor& weight, at::IntArrayRef stride, at::IntArrayRef padding,
          at::IntArrayRef dilation, std::int64_t groups)
      : x_(x),
        weight_(weight),
        stride_(stride),
        padding_(padding),
        dilation_(dilation),
        groups_(groups) {
    check_tensors();
    check_list(stride, "stride", 1);
    check_list(padding, "padding", 0);
    check_list(dilation, "dilation", 1);
    const auto is_symbolic = [](const Tensor& tensor) {
      return tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
    };
    if (is_symbolic(x) || is_symbolic(weight)) return;
    shape_ = {.batch = x.size(0),
              .groups = groups,
              .in_channels = weight.size(1),
              .out_channels = weight.size(0) / groups,
              .depth = axis(3),
              .height = axis(2),
              .width = axis(1)};
    require(check(shape_));
  }

  [[nodiscard]] c10::SymDimVector y_sizes() const {
    c10::SymDimVector sizes{x_.sym_size(0), weight_.sym_size(0)};
    for (int i = 0; i < axes(); ++i) {
      const c10::SymInt reach = ((weight_.sym_size(i + 2) - 1) * at(dilation_, i)) + 1;
      sizes.push_back(((x_.sym_size(i + 2) + (2 * at(padding_, i)) - reach) / at(stride_, i)) + 1);
    }
    return sizes;
  }

  void check_gradient(const Tensor& dy) const {
    check_type_and_device(x_, "x", dy);
    const c10::SymDimVector sizes = y_sizes();
    TORCH_CHECK_VALUE(dy.sym_sizes().equals(sizes), "dy.shape = ", dy.sym_sizes(),
                      ": must be the result's, ", c10::SymIntArrayRef(sizes));
  }

  [[nodiscard]] precompiled::Conv conv(Direction direction) const {
    const at::ScalarType type = x_.scalar_type();
    return {.direction = direction,
            .type = type == at::kHalf       ? precompiled::Type::f16
                    : type == at::kBFloat16 ? precompiled::Type::bf16
                                            : precompiled::Type::f32,
            .shape = shape_};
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
                                     .out_channel = tensor.stride(0),
                                     .in_channel = tensor.stride(1),
                                     .depth = spatial_stride(tensor, 3),
                                     .height = spatial_stride(tensor, 2),
                                     .width = spatial_stride(tensor, 1)}};
  }

 private:
  /// A single value stands for all axes.
  static std::int64_t at(at::IntArrayRef list, int axis) {
    return list[list.size() == 1 ? 0 : axis];
  }

  [[nodiscard]] int axes() const { return static_cast<int>(x_.dim()) - 2; }

  [[nodiscard]] ConvAxis axis(int from_end) const {
    const int i = axes() - from_end;
    if (i < 0) return {};
    return {.size = x_.size(i + 2),
            .filter = weight_.size(i + 2),
            .stride = at(stride_, i),
            .dilation = at(dilation_, i),
            .pad_before = at(padding_, i),
            .pad_after = at(padding_, i)};
  }

  void check_tensors() const {
    const at::ScalarType type = x_.scalar_type();
    TORCH_CHECK_VALUE(type == at::kHalf || type == at::kBFloat16 || type == at::kFloat,
                      "x.dtype = ", type, ": must be float16, bfloat16 or float32");
    check_type_and_device(weight_, "weight", x_);
    TORCH_CHECK_VALUE(axes() >= 1 && axes() <= 3, "x.shape = ", x_.sym_sizes(),
                      ": must be a batch, channels and 1 to 3 more axes");
    TORCH_CHECK_VALUE(weight_.dim() == x_.dim(), "weight.shape = ", weight_.sym_sizes(),
                      ": must have as many axes as x, ", x_.dim());
    TORCH_CHECK_VALUE(groups_ >= 1 && weight_.sym_size(0) % groups_ == 0, "groups = ", groups_,
                      ": must be a positive divisor of weight.shape[0], ", weight_.sym_size(0));
    TORCH_CHECK_VALUE(
        x_.sym_size(1) % groups_ == 0 && x_.sym_size(1) / groups_ == weight_.sym_size(1),
        "x.shape = ", x_.sym_sizes(), ": must have ", weight_.sym_size(1), " channels for each of ",
        groups_, " groups");
  }

  void check_list(at::IntArrayRef list, const char* name, std::int64_t least) const {
    TORCH_CHECK_VALUE(list.size() == 1 || std::ssize(list) == axes(), name, " = ", list,
                      ": must have one value, or one for each of ", axes(), " axes");
    TORCH_CHECK_VALUE(std::ranges::min(list) >= least, name, " = ", list, ": must be at least ",
                      least);
  }

  const Tensor& x_;
  const Tensor& weight_;
  at::IntArrayRef stride_;
  at::IntArrayRef padding_;
  at::IntArrayRef dilation_;
  std::int64_t groups_;
  ConvShape shape_;
};

/// Asking for the workspace's size would search the kernels' tiles a second time. So the size is
/// asked only after a refusal, which has launched nothing.
void launch(DeviceCall& call, const precompiled::Conv& conv, const void* bias = nullptr) {
  const auto run_with = [&](std::size_t bytes) {
    const Workspace workspace = call.workspace(bytes);
    return bias == nullptr ? precompiled::run(conv, workspace, call.stream())
                           : precompiled::run_with_bias(conv, bias, workspace, call.stream());
  };
  const Status status = run_with(DeviceCall::usual_workspace_bytes);
  const bool is_refused = status.code() == StatusCode::invalid_argument;
  require(is_refused ? run_with(precompiled::workspace_bytes(conv)) : status);
  call.finish();
}

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias,
                at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                std::int64_t groups) {
  const Problem problem(x, weight, stride, padding, dilation, groups);
  const bool has_bias = bias && bias->defined();
  if (has_bias) {
    check_type_and_device(*bias, "bias", x);
    TORCH_CHECK_VALUE(bias->dim() == 1 && bias->sym_size(0) == weight.sym_size(0),
                      "bias.shape = ", bias->sym_sizes(), ": must be [", weight.sym_size(0), "]");
  }
  Tensor y = empty_channels_last(problem.y_sizes(), x.options());
  if (y.is_meta()) return y;

  const Tensor source = channels_last(x);
  const Tensor packed_bias = has_bias ? bias->contiguous() : Tensor();
  DeviceCall call(y);
  precompiled::Conv conv = problem.conv(Direction::forward);
  conv.x = problem.image(call.input(source), source);
  conv.w = problem.filter(call.input(weight), weight);
  conv.y = problem.image(call.output(y), y);
  launch(call, conv, has_bias ? call.input(packed_bias) : nullptr);
  return y;
}

Tensor input_gradient(const Tensor& dy, const Tensor& x, const Tensor& weight,
                      at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                      std::int64_t groups) {
  const Problem problem(x, weight, stride, padding, dilation, groups);
  problem.check_gradient(dy);
  Tensor dx = empty_channels_last(x.sym_sizes(), x.options());
  if (dx.is_meta()) return dx;

  const Tensor source = channels_last(dy);
  DeviceCall call(dx);
  precompiled::Conv conv = problem.conv(Direction::backward_data);
  conv.dy = problem.image(call.input(source), source);
  conv.w = problem.filter(call.input(weight), weight);
  conv.dx = problem.image(call.output(dx), dx);
  launch(call, conv);
  return dx;
}

Tensor weight_gradient(const Tensor& dy, const Tensor& x, const Tensor& weight,
                       at::IntArrayRef stride, at::IntArrayRef padding, at::IntArrayRef dilation,
                       std::int64_t groups) {
  const Problem problem(x, weight, stride, padding, dilation, groups);
  problem.check_gradient(dy);
  // Autograd would copy a gradient whose strides are not its parameter's.
  Tensor dw = at::empty_like(weight);
  if (dw.is_meta()) return dw;

  const Tensor x_source = channels_last(x);
  const Tensor dy_source = channels_last(dy);
  DeviceCall call(dw);
  precompiled::Conv conv = problem.conv(Direction::backward_weight);
  conv.x = problem.image(call.input(x_source), x_source);
  conv.dy = problem.image(call.input(dy_source), dy_source);
  conv.dw = problem.filter(call.output(dw), dw);
  launch(call, conv);
  return dw;
}

}  // namespace cohort::pytorch
