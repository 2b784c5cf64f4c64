#include "cohort/grouped_conv.hpp"
#include "instances/conv/bias.hpp"
#include "instances/conv/typed.hpp"

namespace cohort::precompiled {

Status run_with_bias(const Conv& conv, const void* bias, Workspace workspace, void* stream) {
  const auto run_as = [&]<class T>(T) {
    return run(detail::as_forward<T, ImageLayout::nhwgc>(conv), workspace,
               static_cast<Stream>(stream),
               BiasResidualActivation<T>{.bias = static_cast<const T*>(bias)});
  };
  if (conv.type == Type::f32) return run_as(float{});
  return conv.type == Type::f16 ? run_as(f16{}) : run_as(bf16{});
}

}  // namespace cohort::precompiled
