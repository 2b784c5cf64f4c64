#include "cohort/runtime/device.hpp"
#include "target.hpp"

namespace cohort::pytorch {

Status current_target(Target& target) {
  Device device{};
  const Status status = current_device(device);
  target = device.target;
  return status;
}

}  // namespace cohort::pytorch
