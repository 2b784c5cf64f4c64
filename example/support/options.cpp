#include "support/options.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <iomanip>
#include <memory>

#include "support/error.hpp"

namespace cohort::support {
namespace {

constexpr std::string_view blanks = " \t\r\n";

bool is_blank(char c) { return blanks.find(c) != std::string_view::npos; }
bool is_quote(char c) { return c == '"' || c == '\''; }

std::string_view trimmed(std::string_view word) {
  while (!word.empty() && is_blank(word.front())) word.remove_prefix(1);
  while (!word.empty() && is_blank(word.back())) word.remove_suffix(1);
  return word;
}

std::string_view unquoted(std::string_view word) {
  const bool quoted = word.size() >= 2 && is_quote(word.front()) && word.back() == word.front();
  return quoted ? word.substr(1, word.size() - 2) : word;
}

/// Web pages and word processors substitute these for quotes and spaces.
std::string without_typography(std::string word) {
  for (const auto& [fancy, plain] : std::initializer_list<std::pair<std::string_view, const char*>>{
           {"\u201c", "\""}, {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"}, {"\u00a0", " "}}) {
    for (auto at = word.find(fancy); at != std::string::npos; at = word.find(fancy, at)) {
      word.replace(at, fancy.size(), plain);
    }
  }
  return word;
}

/// A negative number is not a key.
bool starts_with_key(std::string_view word) {
  return word.size() >= 2 && word[0] == '-' && !is_blank(word[1]) &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

/// A path with a space in it is one word; a space before a key shows that there are several.
bool holds_several_words(std::string_view argument) {
  for (std::size_t i = 0; i < argument.size(); ++i) {
    if (is_blank(argument[i]) && starts_with_key(argument.substr(i + 1))) return true;
  }
  return false;
}

void split_like_a_shell(std::string_view line, Arguments& words) {
  char open_quote = 0;
  words.emplace_back();
  for (const char c : line) {
    if (open_quote != 0 ? c == open_quote : is_quote(c)) {
      open_quote = open_quote != 0 ? '\0' : c;
    } else if (open_quote == 0 && is_blank(c)) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
}

std::string with_value_unquoted(std::string_view word) {
  const std::size_t value = word.find('=') + 1;  // 0 if there is no key
  return text(word.substr(0, value), unquoted(word.substr(value)));
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::equal(a, b, {}, lower, lower);
}

}  // namespace

Arguments pasted_words(const Arguments& arguments) {
  Arguments pieces;
  for (const std::string& argument : arguments) {
    const std::string plain = without_typography(argument);
    const std::string_view bare = unquoted(trimmed(plain));
    if (holds_several_words(bare)) {
      split_like_a_shell(bare, pieces);
    } else {
      pieces.emplace_back(bare);
    }
  }
  Arguments words;
  for (const std::string& piece : pieces) {
    if (piece.empty() || piece == "\\") continue;
    const bool continues_list = !words.empty() && !starts_with_key(piece) &&
                                (words.back().back() == ',' || piece[0] == ',');
    if (continues_list) {
      words.back() += piece;
    } else {
      words.push_back(piece);
    }
  }
  for (std::string& word : words) word = with_value_unquoted(word);
  return words;
}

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
  const Arguments words = pasted_words(arguments);
  const bool leads_with_program = !words.empty() && !words[0].starts_with('-') &&
                                  words[0].find('=') == std::string::npos &&
                                  (words.size() > 1 || words[0].find('/') != std::string::npos);
  for (std::size_t i = leads_with_program ? 1 : 0; i < words.size(); ++i) take(words[i]);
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
    values.push_back(parse_integer(rest.substr(0, comma), least, most, what));
    rest.remove_prefix(std::min(comma + 1, rest.size()));
  }
  return values;
}

std::size_t Options::index_of_choice(const std::string& key,
                                     const std::vector<std::string_view>& names) const {
  std::string allowed;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (equal_ignoring_case(names[i], trimmed(string(key)))) return i;
    allowed += text(i == 0 ? "" : ", ", names[i]);
  }
  fail('-', key, " = ", string(key), ": must be one of ", allowed);
}

}  // namespace cohort::support
