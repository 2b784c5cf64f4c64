#include "cohort/grouped_conv.hpp"
#include "conv/bias.hpp"
#include "conv_instances/typed.hpp"

namespace cohort::example {

Status run_with_bias(const precompiled::Conv& conv, const void* bias, Workspace workspace,
                     void* stream) {
  const auto run_as = [&]<class T>(T) {
    return run(precompiled::detail::as_forward<T, ImageLayout::nhwgc>(conv), workspace,
               static_cast<Stream>(stream),
               BiasResidualActivation<T>{.bias = static_cast<const T*>(bias)});
  };
  if (conv.type == precompiled::Type::f32) return run_as(float{});
  return conv.type == precompiled::Type::f16 ? run_as(f16{}) : run_as(bf16{});
}

}  // namespace cohort::example
