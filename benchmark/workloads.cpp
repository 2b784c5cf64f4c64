#include "benchmark/workloads.hpp"

#include <fstream>
#include <map>
#include <set>

#include "support/error.hpp"

namespace cohort::bench {
namespace {

std::map<std::string, CasesOf>& operators() {
  static std::map<std::string, CasesOf> by_family;
  return by_family;
}

Json parse_workloads(const std::string& path) {
  std::ifstream file(path);
  const int first = file.peek();
  if (!file) support::fail("must be a file that can be read");
  if (first == 0xff || first == 0xfe) support::fail("must be in UTF-8, not UTF-16");
  // Copying and printing JSON recurse, and the parser would let a second key replace the first.
  constexpr int deepest = 16;
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (depth > deepest) support::fail("must be nested at most ", deepest, " deep");
    if (event == object_start) open_objects.emplace_back();
    if (event == object_end) open_objects.pop_back();
    if (event == key && !open_objects.back().insert(parsed.get<std::string>()).second) {
      support::fail("must have the key ", parsed, " only once", depth > 1 ? " in an entry" : "");
    }
    return true;
  };
  try {
    return Json::parse(file, watch);
  } catch (const Json::exception& error) {
    support::fail("must be JSON: ", error.what());
  }
}

void check_names(const Json& workloads) {
  if (!workloads.is_object()) support::fail("must map each operator to a list of named entries");
  std::set<std::string> names;
  for (const auto& [family, entries] : workloads.items()) {
    if (!entries.is_array()) support::fail(family, " must be a list of named entries");
    for (std::size_t i = 0; i < entries.size(); ++i) {
      if (!entries[i].contains("name") || !entries[i]["name"].is_string()) {
        support::fail(family, '[', i, "] must be an object with a name, which is a string");
      }
      if (!names.insert(entries[i]["name"].get<std::string>()).second) {
        support::fail("the name ", entries[i]["name"], " must be used only once");
      }
    }
  }
  if (names.empty()) support::fail("must have at least one entry");
}

void check_all_were_read(const Json& workload) {
  for (const auto& [key, value] : workload.items()) {
    if (asked_keys.contains(key)) continue;
    std::string keys;
    for (const std::string& asked : asked_keys) keys += ' ' + asked;
    support::fail(key, " = ", value, ": is unknown, or has no effect beside the other keys; this ",
                  "entry reads", keys);
  }
}

}  // namespace

Operator::Operator(const std::string& family, CasesOf cases_of) { operators()[family] = cases_of; }

Json read_workloads(const std::string& path) {
  try {
    Json workloads = parse_workloads(path);
    check_names(workloads);
    return workloads;
  } catch (const support::Error& error) {
    support::fail("-workloads = ", path, ": ", error.what());
  }
}

std::vector<Case> cases_of(const std::string& family, const Json& workload) {
  try {
    if (!operators().contains(family)) throw Unsupported("this program has no " + family);
    asked_keys = {"name", "comment"};
    std::vector<Case> cases = operators()[family](workload);
    check_all_were_read(workload);
    return cases;
  } catch (const std::exception&) {
    return {
        {.row = workload["name"].get<std::string>(),
         .make_set = [error = std::current_exception()](std::uint64_t) -> std::unique_ptr<DataSet> {
           std::rethrow_exception(error);
         }}};
  }
}

}  // namespace cohort::bench
