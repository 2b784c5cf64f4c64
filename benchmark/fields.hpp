// Reads the fields of a workload. Each throws an Error that names the field and the rule.
// An entry is refused if it has a field that none of these was asked for.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "cohort/core/checks.hpp"
#include "support/error.hpp"

namespace cohort::bench {

using Json = nlohmann::ordered_json;

/// The keys that the operator has asked for in the current entry.
inline std::set<std::string> asked_keys;

inline bool has_field(const Json& workload, const char* key) {
  asked_keys.insert(key);
  return workload.contains(key);
}

inline const Json& field(const Json& workload, const char* key) {
  if (!has_field(workload, key)) support::fail(key, " is missing: this entry must have it");
  return workload[key];
}

inline int as_integer(const Json& value, const char* key) {
  if (!value.is_number_integer() || value.get<double>() < 0 ||
      value.get<double>() > detail::max_extent) {
    support::fail(key, " = ", value, ": must be an integer from 0 to ", detail::max_extent);
  }
  return value.get<int>();
}

inline int integer_field(const Json& workload, const char* key) {
  return as_integer(field(workload, key), key);
}

inline int integer_field(const Json& workload, const char* key, int otherwise) {
  return has_field(workload, key) ? integer_field(workload, key) : otherwise;
}

/// Required unless there is an `otherwise`.
inline std::string text_field(const Json& workload, const char* key,
                              const char* otherwise = nullptr) {
  if (otherwise != nullptr && !has_field(workload, key)) return otherwise;
  const Json& value = field(workload, key);
  if (!value.is_string()) support::fail(key, " = ", value, ": must be a string");
  return value.get<std::string>();
}

inline bool flag_field(const Json& workload, const char* key, bool otherwise) {
  if (!has_field(workload, key)) return otherwise;
  if (!workload[key].is_boolean()) {
    support::fail(key, " = ", workload[key], ": must be true or false");
  }
  return workload[key].get<bool>();
}

}  // namespace cohort::bench
