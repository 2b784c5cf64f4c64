// Seeded changes to a parser's input: those that pasting makes, and those that nobody intends.
#pragma once

#include <algorithm>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

#include "support/program.hpp"
#include "support/random.hpp"

namespace cohort::test {

inline support::Arguments cut_at_blanks(const std::string& line) {
  std::istringstream words(line);
  return {std::istream_iterator<std::string>(words), {}};
}

/// `line`, whose words are parted by single spaces, as it may arrive after a copy and paste.
inline support::Arguments pasted(const std::string& line, const std::string& program,
                                 support::Random& random) {
  const auto pick = [&](std::initializer_list<std::string> texts) { return random.pick(texts); };
  std::string text = pick({"", "\ufeff"});
  text += pick({"", program, "$ ./bin/" + program, "HIP_VISIBLE_DEVICES=1 /opt/" + program,
                "me@box:~/build$ ../a.out", "\"C:\\My Programs\\" + program + ".exe\""});
  for (std::string word : cut_at_blanks(line)) {
    const std::size_t comma = word.find(',');
    if (comma != std::string::npos) word.replace(comma, 1, pick({",", ", ", " , ", ",\u00a0"}));
    if (random.one_in(3)) {
      const auto [open, close] = random.pick<std::pair<const char*, const char*>>(
          {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}});
      word.insert(random.one_in(2) ? 0 : word.find('=') + 1, open);
      word += close;
    } else if (word.starts_with('-') && random.one_in(8)) {
      word.replace(0, word.find_first_not_of('-'), "\u2013");
    }
    text += pick({" ", "  ", "\t", "\u00a0", " \\\n  ", "\\\r\n ", " \\ ", " ^\r\n"}) + word;
  }
  text += pick({"", " ", "\n", "\r\n"});
  return random.one_in(2) ? support::Arguments{text} : cut_at_blanks(text);
}

/// One of `seeds` after a few edits, which also bring in pieces of the others.
inline std::string mutated(const std::vector<std::string>& seeds, support::Random& random) {
  const auto up_to = [&](std::size_t most) { return random.bits() % (most + 1); };
  std::string text = seeds[up_to(seeds.size() - 1)];
  for (auto edits = random.between(1, 3); edits > 0; --edits) {
    const std::size_t at = up_to(text.size());
    const std::size_t number = std::min(text.find_first_of("0123456789", at), text.size());
    const std::string& other = seeds[up_to(seeds.size() - 1)];
    const support::Arguments words = cut_at_blanks(other);
    switch (random.between(0, 7)) {
      case 0:
        text.erase(at, random.one_in(4) ? text.size() : up_to(4));
        break;
      case 1:
        text.replace(at, 1, 1, static_cast<char>(random.bits()));
        break;
      case 2:
        text.insert(at, other, up_to(other.size()), 16);
        break;
      case 3:
        text += ' ' + words[up_to(words.size() - 1)];
        break;
      case 4:
        text.insert(at, random.pick({" ", ",", "=", "-", "'", "\"", "\\", "\r\n", "(", ")", "L",
                                     "\u201c", "\u2013", "\ufeff", "\xe2\x80"}));
        break;
      default:
        text.replace(number, text.find_first_not_of("0123456789", number) - number,
                     random.pick({"0", "1", "2", "7", "-1", "65536", "2147418112", "2147483647",
                                  "4294967296", "70368744177664", "9223372036854775807",
                                  "18446744073709551617"}));
    }
  }
  return text;
}

inline std::string mutated_line(const std::vector<std::string>& seeds, support::Random& random) {
  std::string line = mutated(seeds, random);
  std::erase(line, '\0');  // No argument of a program can hold one.
  return line;
}

}  // namespace cohort::test
