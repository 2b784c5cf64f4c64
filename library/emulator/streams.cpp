// Launches, streams, events and graphs.
#include "streams.hpp"

#include <chrono>
#include <cstring>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>

#include "block.hpp"

namespace cohort::emulator::detail {
namespace {

using Work = std::vector<std::function<void()>>;

struct Capture {
  hipStream_t origin;
  hipStreamCaptureMode mode;
  std::thread::id thread = std::this_thread::get_id();
  bool spoiled = false;
  Work work = {};

  hipError_t spoil(hipError_t error) {
    spoiled = true;
    return report(error);
  }
};

}  // namespace
}  // namespace cohort::emulator::detail

namespace emu = cohort::emulator::detail;

struct ihipStream_t {
  bool blocking = true;
  int device = emu::current_device();
  std::shared_ptr<emu::Capture> capture = nullptr;
};

struct ihipEvent_t {
  bool timed = true;
  std::optional<std::chrono::steady_clock::time_point> time = std::nullopt;
  std::weak_ptr<emu::Capture> capture = {};
};

struct ihipGraph {
  emu::Work work;
};

struct hipGraphExec {
  emu::Work work;
};

namespace cohort::emulator::detail {
namespace {

// Guards every handle. It is never held while work runs.
constinit std::mutex handles_mutex;

// Never destroyed, because a static object's destructor may still use its handle.
template <class T>
auto& live() {
  static auto& handles = *new std::unordered_map<T*, std::shared_ptr<T>>;
  return handles;
}

template <class T>
hipError_t create(T** handle, T value) {
  if (handle == nullptr) return report(hipErrorInvalidValue);
  auto object = std::make_shared<T>(std::move(value));
  *handle = object.get();
  const std::scoped_lock lock(handles_mutex);
  live<T>().emplace(*handle, std::move(object));
  return hipSuccess;
}

template <class T>
std::shared_ptr<T> find(T* handle) {
  const std::scoped_lock lock(handles_mutex);
  const auto entry = live<T>().find(handle);
  return entry == live<T>().end() ? nullptr : entry->second;
}

template <class T>
hipError_t destroy(T* handle) {
  const std::scoped_lock lock(handles_mutex);
  return report(live<T>().erase(handle) != 0 ? hipSuccess : hipErrorInvalidHandle);
}

// The null stream waits for every blocking stream of its device, which a capture cannot express.
hipError_t check_stream(hipStream_t stream) {
  if (stream != nullptr)
    return report(live<ihipStream_t>().contains(stream) ? hipSuccess : hipErrorInvalidHandle);
  for (const auto& [other, owner] : live<ihipStream_t>())
    if (other->blocking && other->capture && other->device == current_device())
      return other->capture->spoil(hipErrorStreamCaptureImplicit);
  return hipSuccess;
}

bool is_capturing(hipStream_t stream) { return stream != nullptr && stream->capture; }

// A launch is planned for the current device, so it may not go to a stream of another.
hipError_t check_device(hipStream_t stream) {
  if (!runs_kernels(current_device())) return hipErrorInvalidDevice;
  const auto owner = find(stream);
  return owner && owner->device != current_device() ? hipErrorInvalidHandle : hipSuccess;
}

hipError_t check_launch(const Launch& launch) {
  const dim3 block = launch.block;
  const dim3 grid = launch.grid;
  const auto fits = [](std::uint64_t blocks, std::uint64_t threads) {
    return blocks != 0 && threads != 0 && threads <= max_threads && blocks * threads <= UINT32_MAX;
  };
  if (!fits(grid.x, block.x) || !fits(grid.y, block.y) || !fits(grid.z, block.z) ||
      block.x * block.y * block.z > max_threads || grid.y > 65535 || grid.z > 65535)
    return hipErrorInvalidConfiguration;
  if (launch.kernel == nullptr || launch.lds_bytes > chip.lds_bytes ||
      launch.argument_bytes > max_argument_bytes)
    return hipErrorInvalidValue;
  return hipSuccess;
}

}  // namespace

hipError_t enqueue(hipStream_t stream, std::function<void()> work) {
  {
    const std::scoped_lock lock(handles_mutex);
    if (const hipError_t error = check_stream(stream)) return error;
    if (is_capturing(stream)) {
      if (stream->capture->spoiled) return report(hipErrorStreamCaptureInvalidated);
      stream->capture->work.push_back(std::move(work));
      return hipSuccess;
    }
  }
  work();
  return hipSuccess;
}

hipError_t forbid_during_capture() {
  const std::scoped_lock lock(handles_mutex);
  for (const auto& [stream, owner] : live<ihipStream_t>()) {
    Capture* capture = stream->capture.get();
    if (capture == nullptr || capture->mode == hipStreamCaptureModeRelaxed) continue;
    if (capture->mode == hipStreamCaptureModeGlobal ||
        capture->thread == std::this_thread::get_id())
      return capture->spoil(hipErrorStreamCaptureUnsupported);
  }
  return hipSuccess;
}

hipError_t submit(const Launch& launch, hipStream_t stream) {
  if (const hipError_t error = check_device(stream)) return report(error);
  if (const hipError_t error = check_launch(launch)) return report(error);
  struct alignas(256) Chunk {
    std::byte bytes[256];
  };
  std::vector<Chunk> arguments(round_up(launch.closure_bytes, sizeof(Chunk)) / sizeof(Chunk));
  std::memcpy(arguments.data(), launch.closure, launch.closure_bytes);
  return enqueue(stream, [launch, arguments = std::move(arguments), device = current_device()] {
    Launch copy = launch;
    copy.closure = arguments.data();
    // A graph may be replayed while another device is current.
    const int callers_device = current_device();
    hipSetDevice(device);
    run_kernel(copy);
    hipSetDevice(callers_device);
  });
}

}  // namespace cohort::emulator::detail

hipError_t hipDeviceSynchronize() { return emu::forbid_during_capture(); }

hipError_t hipStreamCreate(hipStream_t* stream) { return emu::create(stream, {}); }

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return emu::create(stream, {.blocking = (flags & hipStreamNonBlocking) == 0});
}

hipError_t hipStreamDestroy(hipStream_t stream) { return emu::destroy(stream); }

hipError_t hipStreamSynchronize(hipStream_t stream) {
  const std::scoped_lock lock(emu::handles_mutex);
  if (const hipError_t error = emu::check_stream(stream)) return error;
  return emu::is_capturing(stream) ? stream->capture->spoil(hipErrorStreamCaptureUnsupported)
                                   : hipSuccess;
}

// A stream that waits for a captured event joins that capture.
hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  if (!emu::find(event)) return emu::report(hipErrorInvalidHandle);
  const std::scoped_lock lock(emu::handles_mutex);
  if (const hipError_t error = emu::check_stream(stream)) return error;
  const auto capture = event->capture.lock();
  if (!capture) return hipSuccess;
  if (stream == nullptr) return capture->spoil(hipErrorStreamCaptureImplicit);
  if (stream->capture && stream->capture != capture)
    return capture->spoil(hipErrorStreamCaptureUnsupported);
  stream->capture = capture;
  return hipSuccess;
}

hipError_t hipEventCreate(hipEvent_t* event) { return emu::create(event, {}); }

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return emu::create(event, {.timed = (flags & hipEventDisableTiming) == 0});
}

hipError_t hipEventDestroy(hipEvent_t event) { return emu::destroy(event); }

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  if (!emu::find(event)) return emu::report(hipErrorInvalidHandle);
  const std::scoped_lock lock(emu::handles_mutex);
  if (const hipError_t error = emu::check_stream(stream)) return error;
  event->capture = stream != nullptr ? stream->capture : nullptr;
  event->time.reset();
  if (event->timed && !emu::is_capturing(stream)) event->time = std::chrono::steady_clock::now();
  return hipSuccess;
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  if (!emu::find(event)) return emu::report(hipErrorInvalidHandle);
  const std::scoped_lock lock(emu::handles_mutex);
  const auto capture = event->capture.lock();
  return capture ? capture->spoil(hipErrorCapturedEvent) : hipSuccess;
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  if (milliseconds == nullptr) return emu::report(hipErrorInvalidValue);
  if (!emu::find(start) || !emu::find(stop)) return emu::report(hipErrorInvalidHandle);
  const std::scoped_lock lock(emu::handles_mutex);
  if (!start->time || !stop->time) return emu::report(hipErrorInvalidHandle);
  *milliseconds = std::chrono::duration<float, std::milli>(*stop->time - *start->time).count();
  return hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  if (stream == nullptr) return emu::report(hipErrorStreamCaptureUnsupported);
  const std::scoped_lock lock(emu::handles_mutex);
  if (const hipError_t error = emu::check_stream(stream)) return error;
  if (stream->capture) return emu::report(hipErrorIllegalState);
  stream->capture = std::make_shared<emu::Capture>(emu::Capture{stream, mode});
  return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  if (graph == nullptr) return emu::report(hipErrorInvalidValue);
  *graph = nullptr;
  std::shared_ptr<emu::Capture> capture;
  {
    const std::scoped_lock lock(emu::handles_mutex);
    if (const hipError_t error = emu::check_stream(stream)) return error;
    if (!emu::is_capturing(stream) || stream->capture->origin != stream)
      return emu::report(hipErrorIllegalState);
    capture = stream->capture;
    for (const auto& [member, owner] : emu::live<ihipStream_t>())
      if (member->capture == capture) member->capture.reset();
  }
  if (capture->spoiled) return emu::report(hipErrorStreamCaptureInvalidated);
  return emu::create(graph, {std::move(capture->work)});
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  if (status == nullptr) return emu::report(hipErrorInvalidValue);
  if (stream != nullptr && !emu::find(stream)) return emu::report(hipErrorInvalidHandle);
  const std::scoped_lock lock(emu::handles_mutex);
  *status = !emu::is_capturing(stream) ? hipStreamCaptureStatusNone
            : stream->capture->spoiled ? hipStreamCaptureStatusInvalidated
                                       : hipStreamCaptureStatusActive;
  return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* executable, hipGraph_t graph,
                                        unsigned long long /*flags*/) {
  if (!emu::find(graph)) return emu::report(hipErrorInvalidValue);
  return emu::create(executable, {graph->work});
}

hipError_t hipGraphInstantiate(hipGraphExec_t* executable, hipGraph_t graph,
                               hipGraphNode_t* /*error_node*/, char* /*log*/,
                               std::size_t /*log_bytes*/) {
  return hipGraphInstantiateWithFlags(executable, graph, 0);
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
  const auto graph = emu::find(executable);
  if (!graph) return emu::report(hipErrorInvalidValue);
  return emu::enqueue(stream, [graph] {
    for (const auto& work : graph->work) work();
  });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) { return emu::destroy(executable); }
hipError_t hipGraphDestroy(hipGraph_t graph) { return emu::destroy(graph); }
