// Named flags as MIOpenDriver and cutlass_profiler spell them: -f value, --long value,
// --long=value.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cohort/core/checks.hpp"
#include "support/program.hpp"

namespace cohort::example {

struct Flag {
  std::string name;
  /// Another spelling, with its dashes; or empty.
  std::string alias;
  std::string default_value;
};

/// Each accessor throws an Error that names the flag as it was typed, its value and the rule.
class Flags {
 public:
  /// Moves the known flags, with their values, out of `words`. Of a repeated flag, the last counts.
  Flags(std::vector<Flag> known, support::Arguments& words);

  [[nodiscard]] bool given(const std::string& name) const { return typed_.contains(name); }
  [[nodiscard]] std::string label(const std::string& name) const;
  [[nodiscard]] const std::string& string(const std::string& name) const;
  [[nodiscard]] std::int64_t integer(const std::string& name, std::int64_t least,
                                     std::int64_t most = detail::max_extent) const;

  /// The value paired with the flag's text, which may be in any case.
  template <class T>
  [[nodiscard]] T choice(const std::string& name,
                         std::initializer_list<std::pair<std::string_view, T>> choices) const {
    std::vector<std::string_view> names;
    for (const auto& named : choices) names.push_back(named.first);
    return choices.begin()[index_of_choice(name, names)].second;
  }

 private:
  [[nodiscard]] std::size_t index_of_choice(const std::string& name,
                                            const std::vector<std::string_view>& names) const;

  std::map<std::string, Flag> known_;
  /// The spelling and the value.
  std::map<std::string, std::pair<std::string, std::string>> typed_;
};

}  // namespace cohort::example
