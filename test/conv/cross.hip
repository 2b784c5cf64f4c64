// What the quickstart program leaves out, for the GPU compilers to see even where no GPU runs it.
// All of cohort_conv_instances would take them minutes.
#include "cohort/grouped_conv.hpp"

namespace cohort::test {

Status run_fused(const ConvForward<bf16, ImageLayout::gnhwc>& conv, Workspace workspace,
                 const BiasResidualActivation<bf16, Gelu>& epilogue) {
  return run(conv, workspace, {}, epilogue);
}

Status run_fused(const ConvBackwardData<float, ImageLayout::ngchw>& conv, Workspace workspace,
                 const BiasResidualActivation<float, Silu>& epilogue) {
  return run(conv, workspace, {}, epilogue);
}

Status run_gradient(const ConvBackwardWeight<float>& conv, Workspace workspace) {
  return run(conv, workspace);
}

Status run_gradient(const ConvBackwardWeight<float, ImageLayout::ngchw>& conv,
                    Workspace workspace) {
  return run(conv, workspace);
}

/// These alone, without all that a restaged call of 16 bits would compile.
Status run_pointwise(const detail::ConvCall& call,
                     const BiasResidualActivation<f16, Relu>& epilogue) {
  COHORT_DETAIL_TRY(
      (detail::PointwiseAlgorithm<f16, ImageLayout::ngchw, void>(call).launch({}, {}, epilogue)));
  return detail::PointwiseAlgorithm<f16, ImageLayout::ngchw, f16>(call).launch({}, {},
                                                                               PassThrough{});
}

Status run_depthwise(const detail::ConvCall& call,
                     const BiasResidualActivation<bf16, Gelu>& epilogue) {
  const detail::DepthwiseAlgorithm<bf16, ImageLayout::nhwgc, void> depthwise(call);
  COHORT_DETAIL_TRY(depthwise.launch({}, {}, detail::placed(epilogue, {})));
  return depthwise.launch({}, {}, epilogue);
}

Status run_small_filters(const detail::ConvCall& call,
                         const BiasResidualActivation<bf16>& epilogue) {
  COHORT_DETAIL_TRY(
      (detail::WindowAlgorithm<bf16, ImageLayout::nhwgc, void>(call).launch({}, {}, epilogue)));
  COHORT_DETAIL_TRY(
      (detail::StemAlgorithm<bf16, ImageLayout::nhwgc, void>(call).launch({}, {}, epilogue)));
  COHORT_DETAIL_TRY(
      (detail::DirectAlgorithm<bf16, ImageLayout::ngchw, void>(call).launch({}, {}, epilogue)));
  COHORT_DETAIL_TRY(
      (detail::DirectAlgorithm<f16, ImageLayout::ngchw, void>(call).launch({}, {}, PassThrough{})));
  return detail::DirectAlgorithm<bf16, ImageLayout::ngchw, bf16>(call).launch({}, {},
                                                                              PassThrough{});
}

Status run_banded(const detail::ConvCall& call, const BiasResidualActivation<bf16>& epilogue) {
  COHORT_DETAIL_TRY(
      (detail::BandedAlgorithm<bf16, ImageLayout::nhwgc, void>(call).launch({}, {}, epilogue)));
  COHORT_DETAIL_TRY(
      (detail::BandedAlgorithm<bf16, ImageLayout::ngchw, void>(call).launch({}, {}, epilogue)));
  return detail::BandedAlgorithm<bf16, ImageLayout::ngchw, bf16>(call).launch({}, {},
                                                                              PassThrough{});
}

Status run_into_float(const ConvForward<bf16, ImageLayout::nhwgc, float>& conv) {
  return run<conv_configs[0]>(conv, {}) ? Status{} : run<conv_configs[9]>(conv, {});
}

}  // namespace cohort::test
