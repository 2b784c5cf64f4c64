#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>

// Null unless the program runs under AddressSanitizer.
extern "C" {
[[gnu::weak]] void __asan_poison_memory_region(const volatile void* address, std::size_t bytes);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t bytes);
}

namespace cohort::emulator::detail {

constexpr std::size_t round_up(std::size_t value, std::size_t step) {
  return (value + step - 1) / step * step;
}

inline void forbid_under_asan(const void* address, std::size_t bytes) {
  if (__asan_poison_memory_region != nullptr) __asan_poison_memory_region(address, bytes);
}
inline void allow_under_asan(const void* address, std::size_t bytes) {
  if (__asan_unpoison_memory_region != nullptr) __asan_unpoison_memory_region(address, bytes);
}

// Memory between two guards that fault. A page costs nothing until it is touched.
class Pages {
 public:
  static constexpr std::size_t guard_bytes = 256 << 10;

  static std::size_t page_bytes() { return sysconf(_SC_PAGESIZE); }

  explicit Pages(std::size_t bytes) : size_(round_up(bytes, page_bytes())) {
    void* mapping = mmap(nullptr, size_ + 2 * guard_bytes, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED) return;
    begin_ = static_cast<std::byte*>(mapping) + guard_bytes;
    if (mprotect(begin_, size_, PROT_READ | PROT_WRITE) != 0) release();
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { release(); }

  // False if the system refused.
  explicit operator bool() const { return begin_ != nullptr; }
  std::byte* begin() const { return begin_; }
  std::byte* end() const { return begin_ + size_; }
  std::size_t size() const { return size_; }

 private:
  void release() {
    if (begin_ != nullptr) munmap(begin_ - guard_bytes, size_ + 2 * guard_bytes);
    begin_ = nullptr;
  }

  std::size_t size_;
  std::byte* begin_ = nullptr;
};

}  // namespace cohort::emulator::detail
