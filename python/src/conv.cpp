// cohort::conv and the operators for its two gradients. The derivatives of each are the other two.
// cohort::conv_gradients gives both in one call, which costs the host less.
#include "autograd.hpp"
#include "conv_directions.hpp"

namespace cohort::pytorch {
namespace {

/// The operators with one call's settings.
class ConvFamily {
 public:
  explicit ConvFamily(Arguments arguments) : settings_(arguments.slice(3)) {}

  [[nodiscard]] Tensor y(const Tensor& x, const Tensor& weight) const {
    static const Operator op("cohort::conv");
    return op({x, weight, c10::IValue()}, settings_);
  }

  [[nodiscard]] Tensor dx(const Tensor& dy, const Tensor& x, const Tensor& weight) const {
    static const Operator op("cohort::conv_input_gradient");
    return op({dy, x, weight}, settings_);
  }

  [[nodiscard]] Tensor dw(const Tensor& dy, const Tensor& x, const Tensor& weight) const {
    static const Operator op("cohort::conv_weight_gradient");
    return op({dy, x, weight}, settings_);
  }

  [[nodiscard]] Stack dx_and_dw(const Tensor& dy, const Tensor& x, const Tensor& weight) const {
    static const Operator op("cohort::conv_gradients");
    return op.results({dy, x, weight}, settings_);
  }

 private:
  Arguments settings_;
};

void conv_gradients(Arguments arguments, const Tensor& given, ArgumentSet wanted,
                    std::vector<Tensor>& gradients) {
  const ConvFamily conv(arguments);
  const Tensor& x = arguments[0].toTensor();
  const Tensor& weight = arguments[1].toTensor();
  // Here one copy serves both gradients, and torch.compile can fuse it.
  const Tensor dy = in_format(given, is_channels_last(x));
  if (wanted[0] && wanted[1]) {
    const Stack both = conv.dx_and_dw(dy, x, weight);
    gradients[0] = both[0].toTensor();
    gradients[1] = both[1].toTensor();
  } else if (wanted[0]) {
    gradients[0] = conv.dx(dy, x, weight);
  } else if (wanted[1]) {
    gradients[1] = conv.dw(dy, x, weight);
  }
  constexpr std::int64_t all_but_channels[] = {0, 2, 3, 4};
  if (wanted[2]) gradients[2] = dy.sum(at::IntArrayRef(all_but_channels, dy.dim() - 1));
}

Tensor conv_tangent(const c10::OperatorHandle& /*op*/, Arguments arguments, std::size_t place,
                    const Tensor& tangent) {
  const Tensor& x = arguments[0].toTensor();
  if (place == 0) return ConvFamily(arguments).y(tangent, arguments[1].toTensor());
  if (place == 1) return ConvFamily(arguments).y(x, tangent);
  at::DimVector sizes(x.dim() - 1, 1);
  sizes[0] = -1;
  return tangent.reshape(sizes);
}

void input_gradient_gradients(Arguments arguments, const Tensor& ddx, ArgumentSet wanted,
                              std::vector<Tensor>& gradients) {
  const ConvFamily conv(arguments);
  const Tensor& weight = arguments[2].toTensor();
  if (wanted[0]) gradients[0] = conv.y(ddx, weight);
  if (wanted[2]) gradients[2] = conv.dw(arguments[0].toTensor(), ddx, weight);
}

void weight_gradient_gradients(Arguments arguments, const Tensor& ddw, ArgumentSet wanted,
                               std::vector<Tensor>& gradients) {
  const ConvFamily conv(arguments);
  const Tensor& x = arguments[1].toTensor();
  if (wanted[0]) gradients[0] = conv.y(x, ddw);
  if (wanted[1]) gradients[1] = conv.dx(arguments[0].toTensor(), x, ddw);
}

constexpr Derivatives of_conv{conv_gradients, conv_tangent, 0, 0b100};
constexpr Derivatives of_input_gradient{.gradients = input_gradient_gradients, .shape_only = 0b010};
constexpr Derivatives of_weight_gradient{.gradients = weight_gradient_gradients,
                                         .shape_only = 0b100};

/// Where derivatives are wanted, each gradient's own operator has them.
void differentiate_gradients(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                             Stack* stack) {
  const Arguments arguments = arguments_of(op, *stack);
  if (!needs_gradient(arguments) && !has_tangent(arguments))
    return run_below_autograd(op, keys, stack);
  const ConvFamily conv(arguments);
  const Tensor& dy = arguments[0].toTensor();
  const Tensor& x = arguments[1].toTensor();
  const Tensor& weight = arguments[2].toTensor();
  replace_arguments(*stack, arguments, {conv.dx(dy, x, weight), conv.dw(dy, x, weight)});
}

template <Tensor (*... directions)(Arguments)>
void run_directions(const c10::OperatorHandle& op, Stack* stack) {
  const Arguments arguments = arguments_of(op, *stack);
  replace_arguments(*stack, arguments, {directions(arguments)...});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(cohort, library) {
  const std::string settings =
      "int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1, bool transposed=False, "
      "int[1] output_padding=0) -> ";
  const std::string of_gradient = "(Tensor dy, Tensor x, Tensor weight, " + settings;
  define<run_directions<convolve>>(
      library, "conv", "(Tensor x, Tensor weight, Tensor? bias=None, " + settings + "Tensor");
  define<run_directions<input_gradient>>(library, "conv_input_gradient", of_gradient + "Tensor");
  define<run_directions<weight_gradient>>(library, "conv_weight_gradient", of_gradient + "Tensor");
  define<run_directions<input_gradient, weight_gradient>>(library, "conv_gradients",
                                                          of_gradient + "(Tensor, Tensor)");
  register_autograd_kernel<differentiate_gradients>(library, "conv_gradients");
  register_derivatives<of_conv>(library, "conv");
  register_derivatives<of_input_gradient>(library, "conv_input_gradient");
  register_derivatives<of_weight_gradient>(library, "conv_weight_gradient");
  register_autocast<with_autocast<0, 1, 2>>(library, "conv");
}

}  // namespace cohort::pytorch
