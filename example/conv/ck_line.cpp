// A line of ckProfiler: grouped_conv_fwd 1 1 0 1 2 0 1 2 G N K C Y X Hi Wi ...
#include "cohort/core/checks.hpp"
#include "conv/command.hpp"
#include "support/error.hpp"
#include "support/options.hpp"

namespace cohort::example {
namespace {

using support::ElementType;
using support::fail;

/// Hands out the words after the operation, one by one.
class Positions {
 public:
  explicit Positions(const support::Arguments& words) : words_(words) {}

  const std::string& word(const std::string& name) {
    if (next_ == words_.size()) {
      fail("argument ", next_ + 1, " (", name, ") = nothing: the line must not end before it");
    }
    label_ = support::text("argument ", next_ + 1, " (", name, ')');
    return words_[next_++];
  }

  std::int64_t integer(const std::string& name, std::int64_t least,
                       std::int64_t most = detail::max_extent) {
    const std::string& value = word(name);
    return support::parse_integer(value, least, most, label_);
  }

  /// Of the latest word.
  [[nodiscard]] const std::string& label() const { return label_; }

  void require_end() const {
    if (next_ == words_.size()) return;
    fail("argument ", next_ + 1, " = ", words_[next_], ": the line must end after ", label_);
  }

 private:
  const support::Arguments& words_;
  std::size_t next_ = 1;
  std::string label_;
};

Direction read_direction(const std::string& word) {
  for (const Direction direction : all_directions) {
    if (word == support::text("grouped_conv_", name(direction))) return direction;
  }
  fail("the operation = ", word,
       ": must be grouped_conv_fwd, grouped_conv_bwd_data or grouped_conv_bwd_weight");
}

void read_type(Positions& positions, ConvProblem& problem) {
  const bool is_weight = problem.direction == Direction::backward_weight;
  const std::string& code = positions.word("data type");
  if (code == "0") {
    problem.type = ElementType::f32;
  } else if (code == "1") {
    problem.type = ElementType::f16;
  } else if (code == "2" || (code == "5" && is_weight)) {
    problem.type = ElementType::bf16;
    problem.float_gradient = is_weight && code == "2";
  } else {
    fail(positions.label(), " = ", code, ": must be 0 (fp32), 1 (fp16)",
         is_weight ? ", 2 (bf16 with fp32 weights) or 5 (bf16)" : " or 2 (bf16)");
  }
}

void read_layout(Positions& positions, ConvProblem& problem) {
  constexpr ImageLayout layouts[] = {ImageLayout::gnhwc, ImageLayout::nhwgc, ImageLayout::ngchw,
                                     ImageLayout::ngchw};
  // Backward-weight counts from GNCHW, which is not one of cohort's layouts.
  const int first = problem.direction == Direction::backward_weight ? 1 : 0;
  const std::int64_t place = positions.integer("layout", first, first + 3) - first;
  problem.layout = layouts[place];
  problem.filter_layout = place == 3 ? FilterLayout::gkcyx : FilterLayout::gkyxc;
}

void read_shape(Positions& positions, ConvCommand& command) {
  ConvShape& shape = command.problem.shape;
  command.dimensions = static_cast<int>(positions.integer("spatial dimensions", 1, 3));
  shape.groups = positions.integer("G", 1);
  shape.batch = positions.integer("N", 0);
  command.groups_name = "G";
  command.out_channels = {"G x K", shape.groups * positions.integer("K", 1)};
  command.in_channels = {"G x C", shape.groups * positions.integer("C", 1)};

  const auto read_each = [&](const char* name, std::int64_t ConvAxis::* field, std::int64_t least) {
    constexpr const char* axis_names[] = {"depth", "height", "width"};
    for (int i = 3 - command.dimensions; i < 3; ++i) {
      axes(shape)[i]->*field = positions.integer(support::text(name, ' ', axis_names[i]), least);
    }
  };
  read_each("filter", &ConvAxis::filter, 1);
  read_each("input", &ConvAxis::size, 1);
  read_each("stride in", &ConvAxis::stride, 1);
  read_each("dilation in", &ConvAxis::dilation, 1);
  read_each("left padding in", &ConvAxis::pad_before, 0);
  read_each("right padding in", &ConvAxis::pad_after, 0);
}

/// `all`, 0 and -1 leave the choice to cohort.
int read_splits(Positions& positions) {
  const std::string& word = positions.word("split-K");
  if (word == "all" || word == "-1") return 0;
  return static_cast<int>(support::parse_integer(word, 0, detail::max_extent, positions.label()));
}

}  // namespace

ConvCommand read_ck_line(const support::Arguments& words) {
  ConvCommand command;
  ConvProblem& problem = command.problem;
  problem.direction = read_direction(words.front());
  command.directions = {problem.direction};
  Positions positions(words);
  read_type(positions, problem);
  read_layout(positions, problem);
  if (problem.direction == Direction::forward) positions.integer("index type", 0, 1);
  command.validates = positions.integer("verify", 0, 2) != 0;
  for (const char* ignored : {"init", "log", "time"}) positions.integer(ignored, 0);
  read_shape(positions, command);
  if (problem.direction == Direction::backward_weight) problem.splits = read_splits(positions);
  positions.require_end();
  return command;
}

}  // namespace cohort::example
