#include "conv/flags.hpp"

#include "support/error.hpp"
#include "support/options.hpp"
#include "support/pasted_line.hpp"

namespace cohort::example {

using support::lower_case;

Flags::Flags(std::vector<Flag> known, support::Arguments& words) {
  std::map<std::string, std::string> names_by_spelling;
  for (Flag& flag : known) {
    names_by_spelling["--" + flag.name] = flag.name;
    if (!flag.alias.empty()) names_by_spelling[flag.alias] = flag.name;
    known_[flag.name] = std::move(flag);
  }
  support::Arguments others;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::size_t equals = word->find('=');
    const auto found = names_by_spelling.find(word->substr(0, equals));
    if (found == names_by_spelling.end()) {
      others.push_back(*word);
      continue;
    }
    const auto& [spelling, name] = *found;
    if (equals != std::string::npos) {
      typed_[name] = {spelling, word->substr(equals + 1)};
    } else if (word + 1 != words.end() && !word[1].starts_with("--")) {
      typed_[name] = {spelling, *++word};
    } else {
      support::fail(spelling, " = nothing: must be followed by a value");
    }
  }
  words = std::move(others);
}

std::string Flags::label(const std::string& name) const {
  if (given(name)) return typed_.at(name).first;
  const std::string& alias = known_.at(name).alias;
  return alias.empty() ? "--" + name : alias;
}

const std::string& Flags::string(const std::string& name) const {
  return given(name) ? typed_.at(name).second : known_.at(name).default_value;
}

std::int64_t Flags::integer(const std::string& name, std::int64_t least, std::int64_t most) const {
  // A single letter says little, so the long name follows it.
  const std::string typed = label(name);
  const std::string what = typed.starts_with("--") ? typed : typed + " (--" + name + ')';
  return support::parse_integer(string(name), least, most, what);
}

std::size_t Flags::index_of_choice(const std::string& name,
                                   const std::vector<std::string_view>& names) const {
  std::string allowed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (lower_case(names[i]) == lower_case(string(name))) return i;
    allowed += support::text(i == 0 ? "" : ", ", names[i]);
  }
  support::fail(label(name), " = ", string(name), ": must be one of ", allowed);
}

}  // namespace cohort::example
