#include <algorithm>

#include "cohort/runtime/device.hpp"
#include "support/device.hpp"
#include "support/error.hpp"

#define API COHORT_DETAIL_API

namespace cohort::support {
namespace {

#if COHORT_NVIDIA
using DeviceProperties = cudaDeviceProp;
#else
using DeviceProperties = hipDeviceProp_t;
#endif

void must(API(Error_t) error, const char* action) { check(detail::from_runtime(error, action)); }

Stream native(const DeviceStream& stream) { return static_cast<Stream>(stream.handle()); }

Device usable_device() {
  Device device{};
  check(current_device(device));
  return device;
}

void copy(void* to, const void* from, std::size_t bytes, API(MemcpyKind) kind) {
  if (bytes != 0) must(API(Memcpy)(to, from, bytes, kind), "a copy");
}

void copy_lines(std::byte* to, std::size_t to_pitch, const std::byte* from, std::size_t from_pitch,
                Lines lines, API(MemcpyKind) kind) {
  constexpr std::size_t runtime_pitch_limit = std::size_t{1} << 30;
  if (lines.count == 0 || lines.bytes == 0) return;
  if (lines.count == 1 || lines.pitch == lines.bytes) {
    copy(to, from, lines.count * lines.bytes, kind);
  } else if (lines.pitch < runtime_pitch_limit) {
    must(API(Memcpy2D)(to, to_pitch, from, from_pitch, lines.bytes, lines.count, kind), "a copy");
  } else {
    for (std::size_t i = 0; i < lines.count; ++i) {
      copy(to + (i * to_pitch), from + (i * from_pitch), lines.bytes, kind);
    }
  }
}

auto make_event() {
  API(Event_t) event{};
  must(API(EventCreate)(&event), "creating an event");
  const auto destroy = [](API(Event_t) old) { static_cast<void>(API(EventDestroy)(old)); };
  return std::unique_ptr<std::remove_pointer_t<API(Event_t)>, decltype(destroy)>(event, destroy);
}

}  // namespace

bool is_emulator() {
#ifdef COHORT_EMULATOR
  return true;
#else
  return false;
#endif
}

bool has_device() {
  Device device{};
  return static_cast<bool>(current_device(device));
}

DeviceInfo device_info() {
  const Device device = usable_device();
  int index = 0;
  must(API(GetDevice)(&index), "the device query");
  DeviceProperties properties{};
  must(API(GetDeviceProperties)(&properties, index), "the device query");
  const char* product = is_emulator() ? "CPU emulator" : properties.name;
  return {text(product, " (", name(device.target), ")"), device.target, device.compute_units};
}

void require_device_memory(double bytes, const std::string& what) {
  usable_device();
  std::size_t available = 0;
  std::size_t total = 0;
  must(API(MemGetInfo)(&available, &total), "the memory query");
  if (bytes <= static_cast<double>(available)) return;
  fail(what, " needs ", bytes / 1e9, " GB: must fit the ", static_cast<double>(available) / 1e9,
       " GB of device memory that is free");
}

void synchronize() { must(API(DeviceSynchronize)(), "work on the device"); }

void* device_allocate(std::size_t bytes) {
  void* memory = nullptr;
  const auto error = API(Malloc)(&memory, bytes);
  if (error != API(Success)) {
    static_cast<void>(API(GetLastError)());
    require_device_memory(static_cast<double>(bytes), text("a buffer of ", bytes, " bytes"));
    must(error, "allocating device memory");
  }
  return memory;
}

void device_free(void* memory) noexcept { static_cast<void>(API(Free)(memory)); }

void device_fill(void* memory, std::uint8_t byte, std::size_t bytes) {
  if (bytes != 0) must(API(Memset)(memory, byte, bytes), "a fill");
}

void copy_to_device(void* to, const void* from, std::size_t bytes) {
  copy(to, from, bytes, API(MemcpyHostToDevice));
}

void copy_to_host(void* to, const void* from, std::size_t bytes) {
  copy(to, from, bytes, API(MemcpyDeviceToHost));
}

void copy_on_device(void* to, const void* from, std::size_t bytes) {
  copy(to, from, bytes, API(MemcpyDeviceToDevice));
}

void copy_lines_to_device(std::byte* to, const std::byte* from, Lines lines) {
  copy_lines(to, lines.pitch, from, lines.bytes, lines, API(MemcpyHostToDevice));
}

void copy_lines_to_host(std::byte* to, const std::byte* from, Lines lines) {
  copy_lines(to, lines.bytes, from, lines.pitch, lines, API(MemcpyDeviceToHost));
}

DeviceStream::DeviceStream() {
  usable_device();
  Stream stream{};
  must(API(StreamCreate)(&stream), "creating a stream");
  handle_.reset(stream, [](Stream old) { static_cast<void>(API(StreamDestroy)(old)); });
}

void DeviceStream::synchronize() const {
  must(API(StreamSynchronize)(native(*this)), "work on the device");
}

void DeviceStream::enqueue_copy(void* to, const void* from, std::size_t bytes) const {
  must(API(MemcpyAsync)(to, from, bytes, API(MemcpyDeviceToDevice), native(*this)), "a copy");
}

double DeviceStream::time_us(const std::function<void()>& enqueue) const {
  const auto start = make_event();
  const auto stop = make_event();
  must(API(EventRecord)(start.get(), native(*this)), "timing");
  enqueue();
  must(API(EventRecord)(stop.get(), native(*this)), "timing");
  must(API(EventSynchronize)(stop.get()), "work on the device");
  float milliseconds = 0;
  must(API(EventElapsedTime)(&milliseconds, start.get(), stop.get()), "timing");
  return milliseconds * 1e3;
}

Graph::Graph(const DeviceStream& stream, const std::function<void()>& enqueue) {
  // The global mode makes an allocation or a wait inside the capture an error.
  must(API(StreamBeginCapture)(native(stream), API(StreamCaptureModeGlobal)), "graph capture");
  API(Graph_t) graph{};
  try {
    enqueue();
  } catch (...) {
    if (API(StreamEndCapture)(native(stream), &graph) == API(Success)) {
      static_cast<void>(API(GraphDestroy)(graph));
    }
    throw;
  }
  must(API(StreamEndCapture)(native(stream), &graph), "graph capture");
  API(GraphExec_t) executable{};
  const auto error = API(GraphInstantiate)(&executable, graph, nullptr, nullptr, 0);
  static_cast<void>(API(GraphDestroy)(graph));
  must(error, "instantiating a graph");
  executable_.reset(executable,
                    [](API(GraphExec_t) old) { static_cast<void>(API(GraphExecDestroy)(old)); });
}

void Graph::replay(const DeviceStream& stream) const {
  must(API(GraphLaunch)(static_cast<API(GraphExec_t)>(executable_.get()), native(stream)),
       "replaying a graph");
}

std::vector<double> median_times_us(const DeviceStream& stream,
                                    const std::vector<std::function<void()>>& calls) {
  constexpr int repeats = 10;
  constexpr int rounds = 11;
  std::vector<Graph> graphs;
  graphs.reserve(calls.size());
  for (const auto& call : calls) {
    graphs.emplace_back(stream, [&] {
      for (int i = 0; i < repeats; ++i) call();
    });
  }
  std::vector<std::vector<double>> samples(calls.size());
  for (std::size_t i = 0; i < rounds * calls.size(); ++i) {
    const std::size_t which = i % calls.size();
    samples[which].push_back(stream.time_us([&] { graphs[which].replay(stream); }) / repeats);
  }
  std::vector<double> medians;
  for (std::vector<double>& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[rounds / 2]);
  }
  return medians;
}

}  // namespace cohort::support
