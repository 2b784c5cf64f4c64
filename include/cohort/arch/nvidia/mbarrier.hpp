// Barriers in shared memory (mbarrier), which count arrivals and bytes.
#pragma once

#include <cstdint>

#include "cohort/arch/nvidia/memory.hpp"

namespace cohort::detail {

class Mbarrier {
 public:
  static constexpr int bytes = 8;

  COHORT_DEVICE explicit Mbarrier(int offset) : address_(shared_address(offset)) {}

  COHORT_DEVICE void initialize(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address_), "r"(arrivals)
                 : "memory");
  }

  COHORT_DEVICE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address_) : "memory");
  }

  /// Arrives at this barrier's counterpart in block `block` of the cluster.
  COHORT_DEVICE void arrive_in(int block) const {
    asm volatile(
        "{\n"
        ".reg .b32 remote;\n"
        "mapa.shared::cluster.u32 remote, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
        "}" ::"r"(address_),
        "r"(block)
        : "memory");
  }

  /// Arrives, and makes the phase also wait for `count` bytes from TMA (expect_tx).
  COHORT_DEVICE void arrive_expecting(int count) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_),
                 "r"(count)
                 : "memory");
  }

  /// Arrives once this thread's earlier cp_async calls have landed.
  COHORT_DEVICE void arrive_after_copies() const {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(address_) : "memory");
  }

  /// Waits for the end of the phase with this parity. A new barrier has just ended parity 1.
  COHORT_DEVICE void wait(int parity) const {
    asm volatile(
        "{\n"
        ".reg .pred done;\n"
        "again:\n"
        "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again;\n"
        "}" ::"r"(address_),
        "r"(parity)
        : "memory");
  }

  [[nodiscard]] COHORT_DEVICE std::uint32_t address() const { return address_; }

 private:
  std::uint32_t address_;
};

/// Orders ordinary accesses to shared memory before those of wgmma and TMA.
COHORT_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

}  // namespace cohort::detail
