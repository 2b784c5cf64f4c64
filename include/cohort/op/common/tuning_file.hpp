// Reads a tuning file, whose format docs/tuning.md describes. Plain C++.
#pragma once

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "cohort/core/status.hpp"
#include "cohort/core/tuning.hpp"
#include "cohort/op/common/tuning_choice.hpp"

namespace cohort::detail {

inline constexpr int tuning_version = 1;
inline constexpr long most_tuning_bytes = 16L << 20;

inline Status read_tuning_text(const char* path, std::string& text) {
  const auto unreadable = [] {
    return invalid("cannot be read: ", std::generic_category().message(errno));
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path, "rb"), close);
  if (!file) return unreadable();
  // A folder opens, and may even have a size, but fails here.
  if (std::fgetc(file.get()) == EOF && std::ferror(file.get()) != 0) return unreadable();
  const long bytes = std::fseek(file.get(), 0, SEEK_END) == 0 ? std::ftell(file.get()) : -1;
  if (bytes < 0 || std::fseek(file.get(), 0, SEEK_SET) != 0) return unreadable();
  if (bytes > most_tuning_bytes) {
    return invalid("has ", bytes, " bytes: a tuning file has at most ", most_tuning_bytes);
  }
  text.resize(static_cast<std::size_t>(bytes));
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  return std::ferror(file.get()) == 0 ? Status() : unreadable();
}

/// As in zlib.
inline std::uint32_t crc32_of(std::string_view text) {
  std::uint32_t crc = ~0U;
  for (const char byte : text) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xedb88320U);
  }
  return ~crc;
}

/// Without the spaces and tabs at both ends of each line. Every line then has its LF.
inline std::string with_trimmed_lines(std::string_view text) {
  std::string trimmed;
  for (TextReader lines{text}; !lines.rest.empty();) {
    std::string_view line = lines.until("\n");
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    trimmed += line.substr(0, line.find_last_not_of(" \t") + 1);
    trimmed += '\n';
  }
  return trimmed;
}

class TuningFile final : public Tuning {
 public:
  using Tuning::Tuning;

  /// Call it once, before install().
  Status parse(std::string text) {
    std::erase(text, '\r');
    TextReader as_written{text};
    as_written.skip("\xef\xbb\xbf");
    text_ = with_trimmed_lines(as_written.rest);
    TextReader lines{text_};
    // A later version may have another kind of checksum, so the version is checked first.
    COHORT_DETAIL_TRY(check_version(lines.rest));
    COHORT_DETAIL_TRY(cut_checksum(lines.rest, as_written.rest));
    lines.until("\n");
    COHORT_DETAIL_TRY(check_device(lines.until("\n")));
    for (int number = 3; !lines.rest.empty(); ++number) {
      TextReader line{lines.until("\n")};
      if (line.rest.empty() || line.skip("#")) continue;
      Entry entry{line.until(" -> "), {.config = {device().target}}, number};
      entry.reading = read_choice(line, entry.choice);
      if (entry.reading == Reading::malformed) {
        return invalid("line ", number,
                       " must be a problem, \" -> \", an algorithm and its key=value fields");
      }
      entries_.push_back(entry);
    }
    std::ranges::sort(entries_, {}, &Entry::key);
    const auto repeated = std::ranges::adjacent_find(entries_, {}, &Entry::key);
    if (repeated == entries_.end()) return {};
    return invalid("lines ", std::min(repeated[0].line, repeated[1].line), " and ",
                   std::max(repeated[0].line, repeated[1].line),
                   " must not be for the same problem");
  }

  [[nodiscard]] bool choose(std::string_view key, const ChoiceTest& accept) const override {
    const auto entry = std::ranges::lower_bound(entries_, key, {}, &Entry::key);
    return entry != entries_.end() && entry->key == key && entry->reading == Reading::known &&
           accept(entry->choice);
  }

 private:
  struct Entry {
    std::string_view key;  ///< In text_.
    TunedChoice choice;
    int line;
    Reading reading = Reading::known;
  };

  static Status check_version(std::string_view text) {
    if (text.empty()) return invalid("is empty: must be a tuning file");
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
      return invalid("is in UTF-16: a tuning file must be in UTF-8");
    }
    TextReader line{TextReader{text}.until("\n")};
    int version = 0;
    if (!line.number("cohort tuning ", version) || !line.rest.empty()) {
      return invalid("is not a tuning file: line 1 must be \"cohort tuning\" and a version");
    }
    if (version <= tuning_version) return {};
    return invalid("has version ", version, ": this release reads none newer than ",
                   tuning_version);
  }

  /// Leaves the lines that the checksum covers.
  static Status cut_checksum(std::string_view& text, std::string_view as_written) {
    text = text.substr(0, text.find_last_not_of('\n') + 1);
    const std::size_t last_line = text.rfind('\n') + 1;
    TextReader line{text.substr(last_line)};
    text = text.substr(0, last_line);
    std::uint32_t stated = 0;
    const auto read = [&](const char* digits) {
      return std::from_chars(digits, digits + 8, stated, 16).ptr == digits + 8;
    };
    if (!line.skip("checksum ") || line.rest.size() != 8 || !read(&line.rest.front())) {
      return invalid("is cut short or damaged: its last line must be its checksum");
    }
    // The checksum may be of the untrimmed text, if a comment ends in blanks.
    as_written = as_written.substr(0, as_written.rfind("checksum "));
    if (stated == crc32_of(text) || stated == crc32_of(as_written)) return {};
    return invalid("is edited or damaged: its checksum does not match");
  }

  [[nodiscard]] Status check_device(std::string_view text) const {
    TextReader line{text};
    const bool is_named = line.skip("device ");
    const std::string_view target = line.until(" ");
    int units = 0;
    if (!is_named || !line.number("units=", units) || !line.rest.empty()) {
      return invalid("line 2 must name the device and its compute units");
    }
    if (target == name(device().target) && units == device().compute_units) return {};
    return invalid("is for ", target.substr(0, 32), " with ", units,
                   " compute units: the device is ", name(device().target), " with ",
                   device().compute_units);
  }

  std::string text_;
  std::vector<Entry> entries_;
};

}  // namespace cohort::detail
