// Command lines in ck_tile's style: -key=value, with commas in lists.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/program.hpp"

namespace cohort::support {

/// `what` names the argument in the Error, as in "-kbatch".
std::int64_t parse_integer(std::string_view word, std::int64_t least, std::int64_t most,
                           std::string_view what);

struct Option {
  std::string key;
  std::string default_value;
  std::string help;
};

/// Each accessor throws an Error that names the option, its value and what is allowed.
class Options {
 public:
  /// Refuses an unknown key. Skips a leading program path; of a repeated key, the last counts.
  Options(std::vector<Option> known, const Arguments& arguments);

  /// Whether -?, -h or --help was given.
  [[nodiscard]] bool wants_help() const { return wants_help_; }
  /// A line for each option.
  [[nodiscard]] std::string help() const;

  [[nodiscard]] bool given(const std::string& key) const { return given_.contains(key); }
  [[nodiscard]] const std::string& string(const std::string& key) const;
  [[nodiscard]] bool flag(const std::string& key) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, std::int64_t least,
                                     std::int64_t most) const;
  /// Empty if the value is.
  [[nodiscard]] std::vector<std::int64_t> integers(const std::string& key, std::int64_t least,
                                                   std::int64_t most) const;

  /// The value paired with the given name, in any case.
  template <class T>
  [[nodiscard]] T choice(const std::string& key,
                         std::initializer_list<std::pair<std::string_view, T>> choices) const {
    std::vector<std::string_view> names;
    for (const auto& named : choices) names.push_back(named.first);
    return choices.begin()[index_of_choice(key, names)].second;
  }

 private:
  [[nodiscard]] const Option* find(std::string_view key) const;
  [[nodiscard]] std::size_t index_of_choice(const std::string& key,
                                            const std::vector<std::string_view>& names) const;
  void take(const std::string& word);

  std::vector<Option> known_;
  std::map<std::string, std::string> given_;
  bool wants_help_ = false;
};

}  // namespace cohort::support
