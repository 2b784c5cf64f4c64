// Makes tuning files for tests.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "cohort/tuning.hpp"

namespace cohort::test {

inline std::string with_checksum(const std::string& lines) {
  char last[32];
  std::snprintf(last, sizeof last, "checksum %08x\n", detail::crc32_of(lines));
  return lines + last;
}

inline std::string tuning_text(const detail::TunedDevice& device, const std::string& entries) {
  return with_checksum(std::string("cohort tuning 1\ndevice ") + name(device.target) +
                       " units=" + std::to_string(device.compute_units) + '\n' + entries);
}

struct TemporaryFile {
  explicit TemporaryFile(const std::string& text) { std::ofstream(path, std::ios::binary) << text; }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { std::remove(path.c_str()); }

  std::string path = testing::TempDir() + "cohort_" + std::to_string(getpid()) + ".tuning";
};

inline Status load_text(const std::string& text) {
  return load_tuning(TemporaryFile(text).path.c_str());
}

}  // namespace cohort::test
