#include "instances/conv/bias.hpp"

namespace cohort::precompiled {
namespace {

template <ImageLayout layout>
constexpr auto biased_instance(Type type) {
  if (type == Type::f32) return &detail::run_biased<layout, Type::f32>;
  return type == Type::f16 ? &detail::run_biased<layout, Type::f16>
                           : &detail::run_biased<layout, Type::bf16>;
}

}  // namespace

Status run_with_bias(const Conv& conv, const void* bias, Workspace workspace, void* stream) {
  const auto instance = conv.layout == ImageLayout::ngchw
                            ? biased_instance<ImageLayout::ngchw>(conv.type)
                            : biased_instance<ImageLayout::nhwgc>(conv.type);
  return instance(conv, bias, workspace, stream);
}

}  // namespace cohort::precompiled
