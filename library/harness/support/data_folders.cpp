#include "support/data_folders.hpp"

#include "support/error.hpp"

namespace cohort::support {
namespace {

using std::filesystem::file_type;
using std::filesystem::path;

path read_path(const Options& options, const char* key) {
  if (options.given(key) && options.string(key).empty()) {
    fail(options.label(key), " = nothing: must name a folder");
  }
  return options.string(key);
}

file_type file_type_of(const path& file) {
  std::error_code shows_in_the_type;
  return status(file, shows_in_the_type).type();
}

}  // namespace

DataFolders read_data_folders(const Options& options) {
  const DataFolders folders{read_path(options, "load"), read_path(options, "dump")};
  const auto refuse = [&](const char* key, const char* rule) {
    fail(options.label(key), " = ", options.string(key), ": ", rule);
  };
  if (!folders.load.empty() && file_type_of(folders.load) != file_type::directory) {
    refuse("load", file_type_of(folders.load) == file_type::regular
                       ? "is a file, and must be the folder that holds the .npy files"
                       : "must be a folder that exists, with the .npy files");
  }
  path existing = folders.dump;
  while (!existing.empty() && file_type_of(existing) == file_type::not_found) {
    existing = existing.parent_path();
  }
  if (!existing.empty() && file_type_of(existing) != file_type::directory) {
    refuse("dump", "must be a folder, or a place where one can be made");
  }
  // A dump holds the inputs after rounding, under the same names.
  std::error_code counts_as_different;
  if (equivalent(folders.load, folders.dump, counts_as_different)) {
    refuse("dump", "must not be the folder of the inputs, which it would overwrite");
  }
  return folders;
}

}  // namespace cohort::support
