#include "support/pasted_line.hpp"

#include <algorithm>
#include <cctype>

#include "support/error.hpp"

namespace cohort::support {
namespace {

bool is_blank(char c) { return std::isspace(static_cast<unsigned char>(c)) != 0; }
bool ends_word(std::string_view rest) { return rest.empty() || is_blank(rest[0]); }

/// The length of the first of `marks` that starts `rest`, or 0.
std::size_t length_of(std::initializer_list<std::string_view> marks, std::string_view rest) {
  for (const std::string_view mark : marks) {
    if (rest.starts_with(mark)) return mark.size();
  }
  return 0;
}

struct Quote {
  /// The straight form; 0 if there is no quote.
  char kind = 0;
  std::size_t length = 0;
};

Quote quote_at(std::string_view rest) {
  if (const std::size_t length = length_of({"\"", "\u201c", "\u201d"}, rest)) return {'"', length};
  if (const std::size_t length = length_of({"'", "\u2018", "\u2019"}, rest)) return {'\'', length};
  return {};
}

/// Of the key that `rest` starts with, once its dashes are gone; with its value, if it has one.
std::size_t name_length(std::string_view rest) {
  if (rest.empty() || std::isalpha(static_cast<unsigned char>(rest[0])) == 0) return 0;
  return std::ranges::find_if(
             rest, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_' && c != '='; }) -
         rest.begin();
}

/// Removes byte-order marks and invisible spaces, and restores the hyphens of a key.
std::string without_typography(std::string_view rest) {
  std::string plain;
  while (!rest.empty()) {
    const std::size_t dash = length_of({"\u2013", "\u2014", "\u2212"}, rest);
    const std::string_view key = rest.substr(dash);
    if (const std::size_t invisible = length_of({"\ufeff", "\u200b"}, rest)) {
      rest.remove_prefix(invisible);
    } else if (const std::size_t space = length_of({"\u00a0"}, rest)) {
      plain += ' ';
      rest.remove_prefix(space);
    } else if (dash != 0 && (plain.empty() || is_blank(plain.back())) && name_length(key) != 0) {
      plain += name_length(key) == 1 ? "-" : "--";
      rest = key;
    } else {
      plain += rest[0];
      rest.remove_prefix(1);
    }
  }
  return plain;
}

/// A path with a space in it is one word; a space beside a key shows that there are several.
bool holds_several_words(std::string_view argument) {
  const std::string_view key = argument.substr(0, argument.find('='));
  if (starts_with_key(key) && std::ranges::any_of(key, is_blank)) return true;
  for (std::size_t i = 0; i < argument.size(); ++i) {
    const std::string_view next = argument.substr(i + 1);
    if (is_blank(argument[i]) && starts_with_key(next.substr(quote_at(next).length))) return true;
  }
  return false;
}

/// Such a word is followed by its value, which may hold spaces.
bool is_bare_key(std::string_view word) {
  return starts_with_key(word) && word.find('=') == std::string_view::npos;
}

/// Cuts arguments into words. A quote counts only at either end of a value, so that an apostrophe
/// in a path stays.
class Scanner {
 public:
  struct Word {
    std::string text;
    bool starts_with_quote = false;
  };

  explicit Scanner(const Arguments& arguments) {
    for (const std::string& argument : arguments) scan(trimmed(argument));
    if (open_quote_ != 0) {
      fail("argument '", words_.back().text, "': the quote ", open_quote_, " must be closed");
    }
  }

  [[nodiscard]] const std::vector<Word>& words() const { return words_; }

 private:
  void scan(std::string_view rest) {
    // ckProfiler's lines have no keys.
    const bool is_positional = !starts_with_key(rest.substr(quote_at(rest).length)) &&
                               (words_.empty() || !is_bare_key(words_.back().text));
    const bool splits = is_positional || holds_several_words(rest);
    take_blank(' ', true);
    while (!rest.empty()) {
      const Quote quote = quote_at(rest);
      const std::string_view after = rest.substr(std::max<std::size_t>(quote.length, 1));
      if (is_blank(rest[0])) {
        take_blank(rest[0], splits);
      } else if (quote.kind != 0) {
        take_quote(quote.kind, rest.substr(0, quote.length), after);
      } else if (rest[0] != '\\' || !ends_word(after)) {
        words_.back().text += rest[0];
      }
      rest = after;
    }
  }

  void take_blank(char blank, bool splits) {
    if (splits && open_quote_ == 0) {
      words_.emplace_back();
    } else {
      words_.back().text += blank;
    }
  }

  void take_quote(char kind, std::string_view typed, std::string_view after) {
    Word& word = words_.back();
    if (open_quote_ == 0 && (word.text.empty() || word.text.back() == '=')) {
      open_quote_ = kind;
      word.starts_with_quote = word.text.empty();
    } else if (open_quote_ == kind && (ends_word(after) || after[0] == ',' || after[0] == '\\')) {
      open_quote_ = 0;
    } else {
      word.text += typed;
    }
  }

  std::vector<Word> words_;
  char open_quote_ = 0;
};

void append_piece(std::string_view piece, Arguments& words) {
  // cmd.exe and PowerShell continue a line with these.
  if (piece.empty() || piece == "^" || piece == "`") return;
  const bool continues_list =
      !words.empty() && !starts_with_key(piece) && (words.back().back() == ',' || piece[0] == ',');
  if (!continues_list) words.emplace_back();
  words.back() += piece;
}

}  // namespace

Arguments pasted_words(const Arguments& arguments) {
  Arguments plain;
  for (const std::string& argument : arguments) plain.push_back(without_typography(argument));
  Arguments words;
  const Scanner scanner(plain);
  for (const Scanner::Word& word : scanner.words()) {
    const bool is_value = !words.empty() && is_bare_key(words.back());
    if (word.starts_with_quote && !is_value && std::ranges::any_of(word.text, is_blank)) {
      const Scanner line({word.text});
      for (const Scanner::Word& inner : line.words()) append_piece(inner.text, words);
    } else {
      append_piece(word.text, words);
    }
  }
  return words;
}

bool starts_with_key(std::string_view word) {
  return word.size() >= 2 && word[0] == '-' && !is_blank(word[1]) &&
         std::isdigit(static_cast<unsigned char>(word[1])) == 0;
}

std::string_view trimmed(std::string_view word) {
  while (!word.empty() && is_blank(word.front())) word.remove_prefix(1);
  while (!word.empty() && is_blank(word.back())) word.remove_suffix(1);
  return word;
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

}  // namespace cohort::support
