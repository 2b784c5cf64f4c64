// The folders of -load and -dump.
#pragma once

#include <filesystem>

#include "support/options.hpp"

namespace cohort::support {

/// Each is empty if its option is not given.
struct DataFolders {
  std::filesystem::path load;
  std::filesystem::path dump;
};

/// Throws an Error unless `load` is a folder, and `dump` is another or can become one.
DataFolders read_data_folders(const Options& options);

}  // namespace cohort::support
