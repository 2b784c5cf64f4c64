// What the operators share.
//
// One function serves an operator's real and fake tensors. It checks its arguments and allocates
// the result with symbolic sizes, and stops there if the result has no memory.
#pragma once

#include <ATen/ATen.h>
#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "instances/call.hpp"

#ifdef COHORT_TORCH_EMULATED
#include "emulated_call.hpp"
#else
#include "gpu_call.hpp"
#endif

namespace cohort::pytorch {

using at::Tensor;
using OptionalTensor = std::optional<Tensor>;
using OptionalName = std::optional<std::string_view>;
using precompiled::Scalar;
using torch::jit::Stack;
/// An operator's arguments, in the order of its schema.
using Arguments = c10::ArrayRef<c10::IValue>;

/// A refusal becomes Python's ValueError, and any other failure its RuntimeError.
inline void require(const Status& status) {
  TORCH_CHECK_VALUE(status.code() != StatusCode::invalid_argument, status.message());
  TORCH_CHECK(static_cast<bool>(status), status.message());
}

/// An absent tensor is an undefined one, which passes every check.
inline Tensor or_undefined(const OptionalTensor& tensor) { return tensor.value_or(Tensor()); }
inline Tensor tensor_of(const c10::IValue& value) {
  return value.isTensor() ? value.toTensor() : Tensor();
}
inline c10::IValue or_none(const Tensor& tensor) {
  return tensor.defined() ? c10::IValue(tensor) : c10::IValue();
}

inline bool is_half(at::ScalarType type) { return type == at::kHalf || type == at::kBFloat16; }
inline bool is_real(at::ScalarType type) { return is_half(type) || type == at::kFloat; }

/// Scalar::none for a type that cohort lacks.
inline Scalar scalar(at::ScalarType type) {
  constexpr std::pair<at::ScalarType, Scalar> pairs[] = {{at::kHalf, Scalar::f16},
                                                         {at::kBFloat16, Scalar::bf16},
                                                         {at::kFloat, Scalar::f32},
                                                         {at::kFloat8_e4m3fn, Scalar::fp8},
                                                         {at::kFloat8_e5m2, Scalar::bf8},
                                                         {at::kFloat8_e4m3fnuz, Scalar::fp8_fnuz},
                                                         {at::kFloat8_e5m2fnuz, Scalar::bf8_fnuz},
                                                         {at::kChar, Scalar::int8},
                                                         {at::kFloat4_e2m1fn_x2, Scalar::fp4},
                                                         {at::kFloat8_e8m0fnu, Scalar::e8m0},
                                                         {at::kInt, Scalar::i32},
                                                         {at::kLong, Scalar::i64}};
  for (const auto& [theirs, ours] : pairs) {
    if (theirs == type) return ours;
  }
  return Scalar::none;
}

inline Scalar real_scalar(at::ScalarType type, const char* name) {
  TORCH_CHECK_VALUE(is_real(type), name, " = ", type, ": must be float16, bfloat16 or float32");
  return scalar(type);
}

/// The enumerator whose name stands at its place in `names`.
template <class Enum>
Enum named(std::string_view given, const char* name, std::initializer_list<const char*> names) {
  const auto* found = std::ranges::find(names, given);
  TORCH_CHECK_VALUE(found != names.end(), name, " = ", given, ": must be one of ",
                    c10::Join(", ", names));
  return static_cast<Enum>(found - names.begin());
}

inline void check_device(const Tensor& tensor, const char* name, const Tensor& first) {
  TORCH_CHECK_VALUE(!tensor.defined() || tensor.device() == first.device(), name,
                    ".device = ", tensor.device(), ": must be that of the first argument, ",
                    first.device());
}

inline void check_type(const Tensor& tensor, const char* name, at::ScalarType type) {
  TORCH_CHECK_VALUE(!tensor.defined() || tensor.scalar_type() == type, name,
                    ".dtype = ", tensor.scalar_type(), ": must be ", type);
}

inline void check_type_and_device(const Tensor& tensor, const char* name, const Tensor& first) {
  check_device(tensor, name, first);
  check_type(tensor, name, first.scalar_type());
}

inline void check_axes(const Tensor& tensor, const char* name, int axes) {
  TORCH_CHECK_VALUE(!tensor.defined() || tensor.dim() == axes, name,
                    ".shape = ", tensor.sym_sizes(), ": must have ", axes,
                    axes == 1 ? " axis" : " axes");
}

/// Sizes that depend on data are taken to be equal, and compared when they are known.
inline bool same_size(const c10::SymInt& one, const c10::SymInt& other) {
  return one.sym_eq(other).expect_true(__FILE__, __LINE__);
}

inline void check_shape(const Tensor& tensor, const char* name, c10::SymIntArrayRef sizes) {
  TORCH_CHECK_VALUE(!tensor.defined() || std::ranges::equal(tensor.sym_sizes(), sizes, same_size),
                    name, ".shape = ", tensor.sym_sizes(), ": must be ", sizes);
}

inline void check_indices(const Tensor& tensor, const char* name, int axes, const Tensor& first) {
  check_device(tensor, name, first);
  check_type(tensor, name, at::kInt);
  check_axes(tensor, name, axes);
}

/// As contiguous(), which PyTorch lacks for some one-byte types.
inline Tensor contiguous(const Tensor& tensor) {
  if (!tensor.defined() || tensor.is_contiguous()) return tensor;
  if (tensor.itemsize() != 1) return tensor.contiguous();
  return tensor.view(at::kByte).contiguous().view(tensor.scalar_type());
}

template <class T = void>
const T* packed_input(DeviceCall& call, const Tensor& tensor) {
  return static_cast<const T*>(call.input(contiguous(tensor)));
}

/// Runs an instance with the workspace that it asks for.
template <class Operator>
void launch(DeviceCall& call, const precompiled::Signature& signature, const Operator& arguments) {
  const precompiled::Call instance{signature, &arguments};
  Plan plan{};
  require(instance.plan(plan));
  require(instance.run(call.workspace(plan.workspace_bytes), call.stream()));
  call.finish();
}

/// One of cohort's operators, to be called through the dispatcher with all its arguments.
class Operator {
 public:
  explicit Operator(const char* name)
      : handle_(c10::Dispatcher::singleton().findSchemaOrThrow(name, "")) {}

  [[nodiscard]] Stack results(Stack arguments, Arguments more = {}) const {
    arguments.insert(arguments.end(), more.begin(), more.end());
    handle_.callBoxed(arguments);
    return arguments;
  }

  Tensor operator()(Stack arguments, Arguments more = {}) const {
    return std::move(results(std::move(arguments), more)[0]).toTensor();
  }

 private:
  c10::OperatorHandle handle_;
};

inline Arguments arguments_of(const c10::OperatorHandle& op, const Stack& stack) {
  return torch::jit::last(stack, op.schema().arguments().size());
}

/// How a boxed kernel returns.
inline void replace_arguments(Stack& stack, Arguments arguments,
                              std::initializer_list<c10::IValue> results) {
  torch::jit::drop(stack, arguments.size());
  stack.insert(stack.end(), results);
}

/// Defines an operator whose kernel also serves fake tensors.
template <auto kernel>
void define(torch::Library& library, const char* name, const std::string& signature) {
  const auto make = [] {
    if constexpr (std::is_same_v<decltype(kernel), c10::KernelFunction::BoxedKernelFunction*>) {
      return torch::CppFunction::makeFromBoxedFunction<kernel>();
    } else {
      return torch::CppFunction(TORCH_FN(kernel));
    }
  };
  library.def((name + signature).c_str(), {at::Tag::pt2_compliant_tag});
  for (const c10::DispatchKey key : {DeviceCall::kernel_key, c10::DispatchKey::Meta})
    library.impl(name, torch::dispatch(key, make()));
}

/// Casts the arguments at these places to autocast's type, unless they are codes or e8m0 scales.
template <std::size_t... places>
void with_autocast(const c10::OperatorHandle& op, Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard below_autocast(DeviceCall::autocast_key);
  const at::ScalarType type = at::autocast::get_autocast_dtype(DeviceCall::device_type);
  const std::size_t first = stack->size() - arguments_of(op, *stack).size();
  for (const std::size_t place : {places...}) {
    c10::IValue& value = (*stack)[first + place];
    if (const Tensor tensor = tensor_of(value); tensor.defined() && is_real(tensor.scalar_type()))
      value = at::autocast::cached_cast(type, tensor, DeviceCall::device_type);
  }
  op.callBoxed(stack);
}

template <c10::KernelFunction::BoxedKernelFunction* kernel>
void register_autocast(torch::Library& library, const char* name) {
  library.impl(name, torch::dispatch(DeviceCall::autocast_key,
                                     torch::CppFunction::makeFromBoxedFunction<kernel>()));
}

}  // namespace cohort::pytorch
