#include "support/options.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <memory>

#include "support/error.hpp"
#include "support/pasted_line.hpp"

namespace cohort::support {

std::int64_t parse_integer(std::string_view word, std::int64_t least, std::int64_t most,
                           std::string_view what) {
  word = trimmed(word);
  std::int64_t value = 0;
  const char* last = std::to_address(word.end());
  const auto [end, error] = std::from_chars(std::to_address(word.begin()), last, value);
  if (error != std::errc{} || end != last || value < least || value > most) {
    fail(what, " = ", word.empty() ? "nothing" : word, ": must be an integer from ", least, " to ",
         most);
  }
  return value;
}

Options::Options(std::vector<Option> known, const Arguments& arguments) : known_(std::move(known)) {
  Arguments words = pasted_words(arguments);
  drop_program(words);
  for (const std::string& word : words) take(word);
}

void Options::take(const std::string& word) {
  if (word == "-?" || word == "-h" || word == "-help" || word == "--help") {
    wants_help_ = true;
    return;
  }
  const std::size_t equals = word.find('=');
  if (!word.starts_with('-') || equals == std::string::npos) {
    fail("argument '", word, "': must have the form -key=value; -? lists the keys");
  }
  const std::size_t dashes = word.starts_with("--") ? 2 : 1;
  const std::string key = word.substr(dashes, equals - dashes);
  if (find(key) == nullptr) {
    std::string keys;
    for (const Option& option : known_) keys += " -" + option.key;
    fail("unknown option '", word, "': must be one of", keys);
  }
  given_[key] = word.substr(equals + 1);
}

std::string Options::help() const {
  std::ostringstream out;
  for (const Option& option : known_) {
    out << "  -" << std::left << std::setw(14) << option.key << ' ' << option.help;
    if (!option.default_value.empty()) out << " (default: " << option.default_value << ')';
    out << '\n';
  }
  return out.str();
}

const Option* Options::find(std::string_view key) const {
  const auto found = std::ranges::find(known_, key, &Option::key);
  return found == known_.end() ? nullptr : &*found;
}

const std::string& Options::string(const std::string& key) const {
  if (given(key)) return given_.at(key);
  const Option* option = find(key);
  if (option == nullptr) throw std::logic_error("the program has no option -" + key);
  return option->default_value;
}

bool Options::flag(const std::string& key) const {
  return choice<bool>(key, {{"0", false}, {"1", true}, {"false", false}, {"true", true}});
}

std::int64_t Options::integer(const std::string& key, std::int64_t least, std::int64_t most) const {
  return parse_integer(string(key), least, most, "-" + key);
}

std::vector<std::int64_t> Options::integers(const std::string& key, std::int64_t least,
                                            std::int64_t most) const {
  std::vector<std::int64_t> values;
  for (std::string_view rest = trimmed(string(key)); !rest.empty();) {
    const std::size_t comma = std::min(rest.find(','), rest.size());
    const std::string what = text('-', key, '[', values.size(), ']');
    const std::string_view entry = rest.substr(0, comma);
    if (!values.empty() && entry.size() == 3 && entry[0] == '0') {
      fail(what, " = ", entry, ": must not start with 0; commas part the entries, not thousands");
    }
    values.push_back(parse_integer(entry, least, most, what));
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return values;
}

std::size_t Options::index_of_choice(const std::string& key,
                                     const std::vector<std::string_view>& names) const {
  std::string allowed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (lower_case(names[i]) == lower_case(trimmed(string(key)))) return i;
    allowed += text(i == 0 ? "" : ", ", names[i]);
  }
  fail('-', key, " = ", string(key), ": must be one of ", allowed);
}

}  // namespace cohort::support
