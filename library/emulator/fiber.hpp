// Stacks that hand control straight to one another.
#pragma once

#include <boost/context/detail/fcontext.hpp>
#include <optional>

#include "device.hpp"
#include "pages.hpp"

// Null unless the program runs under AddressSanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom,
                                                   std::size_t* old_size);
}

namespace cohort::emulator::detail {

// Built on Boost's bare switch: its fiber class cannot tell a sanitizer about it.
class Fiber {
 public:
  using Transfer = boost::context::detail::transfer_t;

  // Without a stack of its own, a Fiber stands for the host thread.
  bool has_stack() const { return stack_.has_value(); }

  // `entry` begins with arrive() and never returns. `stagger` spreads stacks over cache sets.
  void create(void (*entry)(Transfer), int stagger) {
    if (!stack_.emplace(stack_bytes)) fail("no memory for a lane's stack");
    bottom_ = stack_->begin();
    size_ = stack_bytes - static_cast<std::size_t>(stagger % 64) * 17 * 64;
    context_ = boost::context::detail::make_fcontext(stack_->begin() + size_, size_, entry);
  }

  Fiber() = default;
  ~Fiber() {
    if (stack_) allow_under_asan(stack_->begin(), stack_->size());
  }

  [[gnu::always_inline]] void switch_to(Fiber& next) {
    if (__sanitizer_start_switch_fiber != nullptr)
      __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_);
    arrive(boost::context::detail::jump_fcontext(next.context_, this), fake_stack_);
  }

  [[gnu::always_inline]] static void arrive(Transfer transfer, void* fake_stack = nullptr) {
    Fiber& previous = *static_cast<Fiber*>(transfer.data);
    previous.context_ = transfer.fctx;
    if (__sanitizer_finish_switch_fiber != nullptr)
      __sanitizer_finish_switch_fiber(fake_stack, &previous.bottom_, &previous.size_);
  }

 private:
  static constexpr std::size_t stack_bytes = 512 << 10;

  boost::context::detail::fcontext_t context_ = nullptr;
  void* fake_stack_ = nullptr;
  const void* bottom_ = nullptr;
  std::size_t size_ = 0;
  std::optional<Pages> stack_;
};

}  // namespace cohort::emulator::detail
