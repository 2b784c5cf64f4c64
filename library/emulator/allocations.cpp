// Device memory: allocation, copies and fills.
#include "allocations.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "device.hpp"
#include "pages.hpp"
#include "streams.hpp"

namespace cohort::emulator::detail {
namespace {

constexpr std::size_t alignment = 256;
constexpr std::size_t lazy_bytes = 64 << 20;  // From here on, pages stay untouched until used.

// In place of a device's index. The host sees all memory, and every device sees the host's.
constexpr int host = -1;

// Ends as close to the upper guard as its alignment allows. The slack on both sides is poisoned.
class Allocation {
 public:
  Allocation(std::size_t bytes, int owner) : pages_(bytes), bytes_(bytes), owner_(owner) {
    if (!pages_) return;
    begin_ = pages_.end() - round_up(bytes, alignment);
    if (bytes < lazy_bytes) {
      std::memset(begin_, poison, bytes);
    } else {
      madvise(pages_.begin(), pages_.size(), MADV_NOHUGEPAGE);
    }
    for_each_slack([](std::byte* slack, std::size_t size) {
      std::memset(slack, poison, size);
      forbid_under_asan(slack, size);
    });
  }

  ~Allocation() {
    if (!pages_) return;
    for_each_slack([this](std::byte* slack, std::size_t size) {
      allow_under_asan(slack, size);
      for (const std::byte* byte = slack; byte != slack + size; ++byte)
        if (*byte != std::byte{poison})
          fail("something wrote out of bounds, at offset %td of an allocation of %zu bytes",
               byte - begin_, bytes_);
    });
  }

  std::byte* begin() const { return begin_; }
  std::size_t bytes() const { return bytes_; }
  bool is_seen_by(int viewer) const { return viewer == owner_ || viewer == host || owner_ == host; }

 private:
  template <class Visit>
  void for_each_slack(Visit visit) {
    visit(pages_.begin(), begin_ - pages_.begin());
    visit(begin_ + bytes_, pages_.end() - (begin_ + bytes_));
  }

  Pages pages_;
  std::size_t bytes_;
  int owner_;
  std::byte* begin_ = nullptr;
};

struct Heap {
  std::mutex mutex;
  std::map<const void*, std::unique_ptr<Allocation>> allocations;
  std::size_t used = 0;
  std::map<int, std::shared_ptr<const std::vector<Range>>> snapshots;  // Those still up to date.

  std::size_t free() const { return memory_bytes() - std::min(used, memory_bytes()); }
};

// Never destroyed, because a static object's destructor may still free its memory.
Heap& the_heap() {
  static Heap& heap = *new Heap;
  return heap;
}

std::shared_ptr<const std::vector<Range>> allocations_seen_by(int viewer) {
  Heap& heap = the_heap();
  const std::scoped_lock lock(heap.mutex);
  auto& snapshot = heap.snapshots[viewer];
  if (!snapshot) {
    std::vector<Range> ranges;
    ranges.reserve(heap.allocations.size());
    for (const auto& [begin, allocation] : heap.allocations)
      if (allocation->is_seen_by(viewer))
        ranges.push_back({reinterpret_cast<std::uintptr_t>(begin), allocation->bytes()});
    snapshot = std::make_shared<const std::vector<Range>>(std::move(ranges));
  }
  return snapshot;
}

hipError_t allocate(void** pointer, std::size_t bytes, int owner) {
  if (pointer == nullptr) return report(hipErrorInvalidValue);
  *pointer = nullptr;
  if (const hipError_t error = forbid_during_capture()) return error;
  if (bytes == 0) return hipSuccess;
  Heap& heap = the_heap();
  const std::scoped_lock lock(heap.mutex);
  if (bytes > heap.free() || bytes > PTRDIFF_MAX) return report(hipErrorOutOfMemory);
  auto allocation = std::make_unique<Allocation>(bytes, owner);
  if (allocation->begin() == nullptr) return report(hipErrorOutOfMemory);
  *pointer = allocation->begin();
  heap.allocations.emplace(*pointer, std::move(allocation));
  heap.used += bytes;
  heap.snapshots.clear();
  return hipSuccess;
}

// Memory on the device must be in one allocation; other memory must not run out of one.
bool is_valid(const void* pointer, std::size_t bytes, bool on_device) {
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  const auto ranges = allocations_seen_by(host);
  const Range* range = nearest(*ranges, address);
  return range != nullptr ? range->holds(address, bytes) : !on_device && pointer != nullptr;
}

bool is_valid_rows(const void* pointer, std::size_t pitch, std::size_t width, std::size_t height,
                   bool on_device) {
  std::size_t bytes = 0;
  return !__builtin_mul_overflow(pitch, height - 1, &bytes) &&
         !__builtin_add_overflow(bytes, width, &bytes) && is_valid(pointer, bytes, on_device);
}

// Large runs of zeros are given back to the system rather than touched.
void fill(std::byte* to, int value, std::size_t bytes) {
  if (value == 0 && bytes >= lazy_bytes) {
    const std::size_t page = Pages::page_bytes();
    const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % page;
    const std::size_t body = (bytes - head) / page * page;
    if (madvise(to + head, body, MADV_DONTNEED) == 0) {
      std::memset(to, 0, head);
      std::memset(to + head + body, 0, bytes - head - body);
      return;
    }
  }
  std::memset(to, value, bytes);
}

}  // namespace

std::shared_ptr<const std::vector<Range>> live_allocations() {
  return allocations_seen_by(current_device());
}

const Range* nearest(const std::vector<Range>& ranges, std::uintptr_t address) {
  const auto range = std::partition_point(ranges.begin(), ranges.end(), [=](const Range& other) {
    return other.begin + other.bytes + Pages::guard_bytes <= address;
  });
  return range != ranges.end() && range->begin - Pages::guard_bytes <= address ? &*range : nullptr;
}

}  // namespace cohort::emulator::detail

namespace emu = cohort::emulator::detail;

hipError_t hipMalloc(void** pointer, std::size_t bytes) {
  return emu::allocate(pointer, bytes, emu::current_device());
}

hipError_t hipFree(void* pointer) {
  if (pointer == nullptr) return hipSuccess;
  if (const hipError_t error = emu::forbid_during_capture()) return error;
  emu::Heap& heap = emu::the_heap();
  const std::scoped_lock lock(heap.mutex);
  const auto entry = heap.allocations.find(pointer);
  if (entry == heap.allocations.end()) return emu::report(hipErrorInvalidValue);
  heap.used -= entry->second->bytes();
  heap.allocations.erase(entry);
  heap.snapshots.clear();
  return hipSuccess;
}

hipError_t hipHostMalloc(void** pointer, std::size_t bytes, unsigned /*flags*/) {
  return emu::allocate(pointer, bytes, emu::host);
}

hipError_t hipHostFree(void* pointer) { return hipFree(pointer); }

hipError_t hipMemGetInfo(std::size_t* free, std::size_t* total) {
  emu::Heap& heap = emu::the_heap();
  const std::scoped_lock lock(heap.mutex);
  if (free != nullptr) *free = heap.free();
  if (total != nullptr) *total = cohort::emulator::memory_bytes();
  return hipSuccess;
}

hipError_t hipMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from,
                            std::size_t from_pitch, std::size_t width, std::size_t height,
                            hipMemcpyKind kind, hipStream_t stream) {
  if (width == 0 || height == 0) return hipSuccess;
  if (width > to_pitch || width > from_pitch) return emu::report(hipErrorInvalidPitchValue);
  const bool both = kind == hipMemcpyDeviceToDevice;
  if (!emu::is_valid_rows(to, to_pitch, width, height, both || kind == hipMemcpyHostToDevice) ||
      !emu::is_valid_rows(from, from_pitch, width, height, both || kind == hipMemcpyDeviceToHost))
    return emu::report(hipErrorInvalidValue);
  return emu::enqueue(stream, [=] {
    for (std::size_t row = 0; row < height; ++row)
      std::memmove(static_cast<std::byte*>(to) + row * to_pitch,
                   static_cast<const std::byte*>(from) + row * from_pitch, width);
  });
}

hipError_t hipMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                       std::size_t width, std::size_t height, hipMemcpyKind kind) {
  if (const hipError_t error = emu::forbid_during_capture()) return error;
  return hipMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind, nullptr);
}

hipError_t hipMemcpyAsync(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

hipError_t hipMemcpy(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind) {
  return hipMemcpy2D(to, bytes, from, bytes, bytes, 1, kind);
}

hipError_t hipMemcpyWithStream(void* to, const void* from, std::size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  if (const hipError_t error = hipStreamSynchronize(stream)) return error;
  return hipMemcpyAsync(to, from, bytes, kind, stream);
}

hipError_t hipMemsetAsync(void* to, int value, std::size_t bytes, hipStream_t stream) {
  if (bytes == 0) return hipSuccess;
  if (!emu::is_valid(to, bytes, true)) return emu::report(hipErrorInvalidValue);
  return emu::enqueue(stream, [=] { emu::fill(static_cast<std::byte*>(to), value, bytes); });
}

hipError_t hipMemset(void* to, int value, std::size_t bytes) {
  if (const hipError_t error = emu::forbid_during_capture()) return error;
  return hipMemsetAsync(to, value, bytes, nullptr);
}
