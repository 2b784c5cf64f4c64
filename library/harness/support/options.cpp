#include "support/options.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <iterator>
#include <memory>
#include <optional>

#include "support/error.hpp"
#include "support/pasted_line.hpp"
#include "support/program_name.hpp"

namespace cohort::support {
namespace {

using Use = Option::Use;

template <class Number>
std::optional<Number> parse(std::string_view word) {
  Number value = 0;
  const char* last = std::to_address(word.end());
  const auto [end, error] = std::from_chars(std::to_address(word.begin()), last, value);
  return error == std::errc{} && end == last ? std::optional(value) : std::nullopt;
}

std::string_view or_nothing(std::string_view value) { return value.empty() ? "nothing" : value; }

std::string without_dashes(const std::string& spelling) {
  return spelling.substr(spelling.starts_with("--") ? 2 : 1);
}

Arguments spellings(const Option& option) {
  std::istringstream names(option.names);
  Arguments all{std::istream_iterator<std::string>(names), {}};
  for (std::string& name : all) {
    if (!name.starts_with('-')) name.insert(0, 1, '-');
  }
  return all;
}

std::string key_of(const Option& option) { return without_dashes(spellings(option).front()); }

bool is_harmless(const Option& option, const std::string& value) {
  if (option.default_value.empty()) return false;
  const std::optional<double> number = parse<double>(value);
  return number ? number == parse<double>(option.default_value)
                : lower_case(value) == option.default_value;
}

}  // namespace

std::int64_t parse_integer(std::string_view word, std::int64_t least, std::int64_t most,
                           std::string_view what) {
  word = trimmed(word);
  const std::optional<std::int64_t> value = parse<std::int64_t>(word);
  if (!value || *value < least || *value > most) {
    fail(what, " = ", or_nothing(word), ": must be an integer from ", least, " to ", most);
  }
  return *value;
}

std::string Options::Value::describe() const { return text.empty() ? label : label + " = " + text; }

Options::Options(std::string_view program, const std::vector<Option>& known,
                 const Arguments& arguments)
    : Options(known, arguments) {
  if (!program_.empty() && program_ != program) refuse_program(program_, program);
  finish();
}

Options::Options(const std::vector<Option>& known, const Arguments& arguments)
    : rest_(pasted_words(arguments)) {
  // Only what stands before all options may be a program that is not known by its name.
  const auto leading = std::ranges::find_if(rest_, starts_with_key) - rest_.begin();
  const bool is_alone = rest_.size() == 1;
  add(known);
  program_ = take_program(rest_, is_alone ? 0 : leading, prefix_);
}

void Options::add(const std::vector<Option>& known) {
  known_.insert(known_.end(), known.begin(), known.end());
  std::map<std::string, const Option*> by_name;
  for (const Option& option : known) {
    for (const std::string& name : spellings(option)) {
      if (!by_name.emplace(without_dashes(name), &option).second) {
        throw std::logic_error("two options are named " + name);
      }
    }
  }
  const Arguments words = std::exchange(rest_, {});
  for (auto word = words.begin(); word != words.end(); ++word) {
    Value value{word->substr(0, word->find('='))};
    const auto found =
        starts_with_key(value.label) ? by_name.find(without_dashes(value.label)) : by_name.end();
    if (found == by_name.end()) {
      rest_.push_back(*word);
      continue;
    }
    if (value.label != *word) {
      value.text = word->substr(value.label.size() + 1);
    } else if (word + 1 != words.end() && !starts_with_key(word[1])) {
      value.text = *++word;
    } else if (found->second->use == Use::honoured) {
      fail(value.label, " = nothing: must be followed by a value");
    }
    store(*found->second, value);
  }
}

void Options::store(const Option& option, const Value& value) {
  if (option.use == Use::unsupported && !is_harmless(option, value.text)) {
    fail(value.describe(), ": is not supported, as ", option.help, "; must be ",
         option.default_value.empty() ? "" : option.default_value + " or ", "left out");
  }
  Value& stored = given_[key_of(option)];
  if (!stored.label.empty() && stored.text != value.text) overridden_.push_back(stored);
  stored = value;
  stored.has_effect = option.use == Use::unsupported;
}

void Options::add_positional(const std::string& key) {
  last_positional_ = text("argument ", ++positionals_, " (", key, ')');
  if (rest_.empty()) fail(last_positional_, " = nothing: the line must not end before it");
  const Value value{last_positional_, rest_.front()};
  rest_.erase(rest_.begin());
  if (!given_.emplace(key, value).second) overridden_.push_back(value);
}

void Options::set_default(const std::string& key, std::string value) {
  known_[&option(key) - known_.data()].default_value = std::move(value);
}

void Options::finish(std::string_view dialect) const {
  if (rest_.empty() || wants_help()) return;
  const std::string& word = rest_.front();
  if (positionals_ > 1 && !starts_with_key(word)) {
    fail("argument ", positionals_ + 1, " = ", word, ": the line must end after ",
         last_positional_);
  }
  if (!dialect.empty()) {
    fail("unknown argument '", word, "': must be one of the flags of ", dialect,
         " that --help lists when it is added to this line");
  }
  std::string keys;
  for (const Option& option : known_) keys += ' ' + spellings(option).front();
  fail("unknown argument '", word, "': must be -key=value, with one of", keys);
}

bool Options::wants_help() const {
  return std::ranges::any_of(rest_, [](const std::string& word) {
    return word == "-?" || word == "-h" || word == "-help" || word == "--help";
  });
}

std::string Options::help() const {
  std::ostringstream out;
  for (const Option& option : known_) {
    std::string names;
    for (const std::string& name : spellings(option)) names += name + ' ';
    out << "  " << std::left << std::setw(24) << names;
    if (option.use == Use::ignored) out << "ignored";
    if (option.use == Use::unsupported) out << "not supported, as ";
    out << option.help;
    if (!option.default_value.empty()) out << " (default: " << option.default_value << ')';
    out << '\n';
  }
  return out.str();
}

const Option& Options::option(const std::string& key) const {
  const auto found = std::ranges::find(known_, key, key_of);
  if (found == known_.end()) throw std::logic_error("the program has no option -" + key);
  return *found;
}

std::string Options::label(const std::string& key) const {
  return given(key) ? given_.at(key).label : spellings(option(key)).front();
}

const std::string& Options::string(const std::string& key) const {
  if (!given(key)) return option(key).default_value;
  const Value& value = given_.at(key);
  value.has_effect = true;
  return value.text;
}

bool Options::flag(const std::string& key) const {
  return choice<bool>(key, {{"0", false}, {"1", true}, {"false", false}, {"true", true}});
}

float Options::number(const std::string& key) const {
  const std::optional<float> value = parse<float>(trimmed(string(key)));
  if (!value) {
    fail(label(key), " = ", or_nothing(string(key)), ": must be a number that fp32 can hold");
  }
  return *value;
}

std::int64_t Options::integer(const std::string& key, std::int64_t least, std::int64_t most) const {
  std::string what = label(key);
  // A single letter says little, so the long name follows it.
  if (what.size() == 2 && key.size() > 1) what += " (--" + key + ')';
  return parse_integer(string(key), least, most, what);
}

std::vector<std::int64_t> Options::integers(const std::string& key, std::int64_t least,
                                            std::int64_t most) const {
  std::vector<std::int64_t> values;
  const std::string name = label(key);
  for (std::string_view rest = trimmed(string(key)); !rest.empty();) {
    const std::size_t comma = std::min(rest.find(','), rest.size());
    const std::string what = text(name, '[', values.size(), ']');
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
  const std::string& value = string(key);
  std::string allowed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (lower_case(names[i]) == lower_case(trimmed(value))) return i;
    allowed += text(i == 0 ? "" : ", ", names[i]);
  }
  fail(label(key), " = ", or_nothing(value), ": must be one of ", allowed);
}

void Options::ignore(const std::string& key) const {
  if (given(key)) given_.at(key).has_effect = false;
}

std::vector<std::string> Options::notes() const {
  std::vector<std::string> notes;
  const auto note = [&](const char* title, const Arguments& items, const char* separator) {
    if (items.empty()) return;
    notes.push_back(title + items.front());
    for (std::size_t i = 1; i < items.size(); ++i) notes.back() += separator + items[i];
  };
  Arguments overridden;
  Arguments idle = rest_;
  for (const Value& value : overridden_) overridden.push_back(value.describe());
  for (const auto& [key, value] : given_) {
    if (!value.has_effect) idle.push_back(value.describe());
  }
  note("skipped at the start of the line: ", prefix_, " ");
  note("overridden by another value: ", overridden, ", ");
  note("without effect: ", idle, ", ");
  return notes;
}

}  // namespace cohort::support
