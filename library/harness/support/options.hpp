// The programs' option parser. A table of Options describes a dialect.
//
// It is not built on CLI11, which cannot spell -Ms, -! or --epilogue::alpha, and takes the word
// after an empty --key= as its value.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cohort/core/checks.hpp"
#include "support/program.hpp"

namespace cohort::support {

/// `what` names the argument in the Error, as in "-kbatch".
std::int64_t parse_integer(std::string_view word, std::int64_t least, std::int64_t most,
                           std::string_view what);

struct Option {
  enum class Use : std::uint8_t { honoured, ignored, unsupported };

  /// With spaces between, as help shows them; one without dashes has one. The first is the key.
  std::string names;
  std::string default_value;
  std::string help;
  Use use = Use::honoured;
};

/// Another program's flag that changes neither the problem nor its result.
inline Option ignored(std::string names) {
  return {std::move(names), "", "", Option::Use::ignored};
}

/// Another program's flag that is refused, unless it has the value `harmless`.
inline Option unsupported(std::string names, std::string harmless, std::string reason) {
  return {std::move(names), std::move(harmless), std::move(reason), Option::Use::unsupported};
}

/// An option has one dash or two, and its value follows `=` or is the next word. Each accessor
/// throws an Error that names the option as it was typed, its value and what is allowed.
///
/// No word gets lost: one that no accessor has read is refused, or else named by `notes`.
class Options {
 public:
  /// For a line that has nothing but `known` options, and perhaps the name of `program`.
  Options(std::string_view program, const std::vector<Option>& known, const Arguments& arguments);
  /// For a line whose dialect is still open. It leaves other words in `rest`, until `finish`.
  Options(const std::vector<Option>& known, const Arguments& arguments);

  /// The program that the line was written for, as `take_program` names it.
  [[nodiscard]] const std::string& program() const { return program_; }
  [[nodiscard]] const Arguments& rest() const { return rest_; }
  /// Takes these options out of `rest` too.
  void add(const std::vector<Option>& known);
  /// Takes the first word of `rest` as the value of `key`, unless an option gives that.
  void add_positional(const std::string& key);
  void set_default(const std::string& key, std::string value);
  /// Refuses a word that is left. `dialect` names the program whose flags these are, if not cohort.
  void finish(std::string_view dialect = {}) const;

  /// Whether -?, -h or --help was given.
  [[nodiscard]] bool wants_help() const;
  /// A line for each option.
  [[nodiscard]] std::string help() const;

  [[nodiscard]] bool given(const std::string& key) const { return given_.contains(key); }
  [[nodiscard]] std::string label(const std::string& key) const;
  [[nodiscard]] const std::string& string(const std::string& key) const;
  [[nodiscard]] bool flag(const std::string& key) const;
  [[nodiscard]] float number(const std::string& key) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, std::int64_t least,
                                     std::int64_t most = detail::max_extent) const;
  /// With commas between. Empty if the value is.
  [[nodiscard]] std::vector<std::int64_t> integers(const std::string& key, std::int64_t least,
                                                   std::int64_t most) const;

  /// The value paired with the given name, in any case.
  template <class T>
  [[nodiscard]] T choice(const std::string& key,
                         const std::vector<std::pair<std::string_view, T>>& choices) const {
    std::vector<std::string_view> names;
    names.reserve(choices.size());
    for (const auto& named : choices) names.push_back(named.first);
    return choices[index_of_choice(key, names)].second;
  }

  /// For an option that was read, but has no effect beside the others.
  void ignore(const std::string& key) const;
  /// For `print_notes`: the words that had no effect.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Value {
    std::string label;
    std::string text;
    mutable bool has_effect = false;

    [[nodiscard]] std::string describe() const;
  };

  [[nodiscard]] const Option& option(const std::string& key) const;
  [[nodiscard]] std::size_t index_of_choice(const std::string& key,
                                            const std::vector<std::string_view>& names) const;
  void store(const Option& option, const Value& value);

  std::vector<Option> known_;
  std::map<std::string, Value> given_;
  Arguments rest_;
  std::string program_;
  Arguments prefix_;
  std::vector<Value> overridden_;
  /// How many there are, and the label of the last.
  int positionals_ = 0;
  std::string last_positional_;
};

}  // namespace cohort::support
