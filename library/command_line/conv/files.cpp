#include "command_line/conv/files.hpp"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <numeric>

#include "cohort/core/checks.hpp"
#include "support/error.hpp"
#include "support/npy.hpp"
#include "support/random.hpp"

namespace cohort::harness {
namespace {

using std::filesystem::path;
using support::fail;
using support::Shape;

path path_of(const std::string& folder, ConvFile file) {
  constexpr const char* names[] = {"x", "w", "dy", "bias", "y", "dx", "dw"};
  return path(folder) / support::text(names[static_cast<int>(file)], ".npy");
}

bool is_filter(ConvFile file) { return file == ConvFile::w || file == ConvFile::dw; }

bool is_needed(const ConvCommand& command, ConvFile file) {
  if (file == ConvFile::bias) return false;
  const Direction without = file == ConvFile::x   ? Direction::backward_data
                            : file == ConvFile::w ? Direction::backward_weight
                                                  : Direction::forward;
  return command.directions != std::vector{without};
}

/// A needed file counts even if it is missing, so that reading it says so.
bool is_loaded(const ConvCommand& command, ConvFile file) {
  return !command.load.empty() &&
         (is_needed(command, file) || std::filesystem::exists(path_of(command.load, file)));
}

Shape file_shape(const ConvCommand& command, ConvFile file) {
  const ConvShape& shape = command.problem.shape;
  if (file == ConvFile::bias) return {shape.groups * shape.out_channels};
  const bool is_x = file == ConvFile::x || file == ConvFile::dx;
  const Index sizes = is_filter(file) ? w_sizes(shape) : is_x ? x_sizes(shape) : y_sizes(shape);
  Shape result =
      is_filter(file) ? Shape{sizes[0] * sizes[1], sizes[2]} : Shape{sizes[0], sizes[1] * sizes[2]};
  result.insert(result.end(), sizes.end() - command.dimensions, sizes.end());
  return result;
}

std::string describe(const Shape& shape) {
  std::string joined;
  for (const std::int64_t size : shape) joined += support::text(joined.empty() ? "" : ",", size);
  return '[' + joined + ']';
}

/// Empty if the file is not loaded.
Shape read_sizes(const ConvCommand& command, ConvFile file) {
  if (!is_loaded(command, file)) return {};
  const path source = path_of(command.load, file);
  const Shape shape = support::read_npy_shape(source);
  const auto is_valid = [](std::int64_t size) { return size >= 1 && size <= detail::max_extent; };
  const int empty_axes = is_filter(file) ? 0 : 1;
  if (shape.size() < 3 || shape.size() > 5 ||
      !std::all_of(shape.begin() + empty_axes, shape.end(), is_valid)) {
    fail(source.string(), " has shape ", describe(shape),
         ": must have 3 to 5 axes, of which only the batch may be empty");
  }
  return shape;
}

void check_axes(const ConvCommand& command, ConvFile file, const Shape& image, const Shape& w) {
  if (image.empty() || w.empty() || image.size() == w.size()) return;
  fail(path_of(command.load, file).string(), " has shape ", describe(image),
       ": must have as many axes as w.npy, ", describe(w),
       image.size() < w.size() ? "; even a single image needs the batch as its first axis" : "");
}

void take_spatial_sizes(const Shape& sizes, std::int64_t ConvAxis::* field, ConvShape& shape) {
  for (std::size_t i = 2; i < sizes.size(); ++i)
    axes(shape)[i + 3 - sizes.size()]->*field = sizes[i];
}

/// One side's channels are w's first axis, and the other side's are the groups times its second.
void take_channels(const Shape& x, const Shape& w, const Shape& dy, ConvCommand& command) {
  ConvShape& shape = command.problem.shape;
  if (!x.empty()) command.in_channels = {"the second axis of x.npy", x[1]};
  if (!dy.empty()) command.out_channels = {"the second axis of dy.npy", dy[1]};
  if (w.empty()) return;
  Named& whole = shape.transposed ? command.in_channels : command.out_channels;
  Named& grouped = shape.transposed ? command.out_channels : command.in_channels;
  whole = {"the first axis of w.npy", w[0]};
  if ((shape.transposed ? dy : x).empty()) {
    grouped.value = shape.groups * w[1];
  } else if (shape.groups == 1 && grouped.value % w[1] == 0) {
    shape.groups = grouped.value / w[1];
    command.groups_name = "those that the files imply";
  }
}

/// Several sizes of x give the same dy. The line's is kept if it is one of them.
void fit_x_to(const Shape& dy, ConvShape& shape) {
  for (std::size_t i = 2; i < dy.size(); ++i) {
    ConvAxis& axis = *axes(shape)[i + 3 - dy.size()];
    if (output_size(shape, axis) == dy[i]) continue;
    const std::int64_t extra =
        (axis.dilation * (axis.filter - 1)) + 1 - axis.pad_before - axis.pad_after;
    const std::int64_t size = shape.transposed
                                  ? ((dy[i] - axis.output_padding - extra) / axis.stride) + 1
                                  : ((dy[i] - 1) * axis.stride) + extra;
    axis.size = std::max<std::int64_t>(size, 1);
  }
}

/// A true convolution is a cross-correlation with each filter's taps in reverse.
void flip_if_asked(const ConvCommand& command, ConvFile file, std::vector<double>& values) {
  if (!command.flips_filter || !is_filter(file)) return;
  const ConvShape& shape = command.problem.shape;
  const std::int64_t taps = shape.depth.filter * shape.height.filter * shape.width.filter;
  for (auto first = values.begin(); first != values.end(); first += taps) {
    std::reverse(first, first + taps);
  }
}

}  // namespace

void settle_shape_from_files(ConvCommand& command) {
  const Shape x = read_sizes(command, ConvFile::x);
  const Shape w = read_sizes(command, ConvFile::w);
  const Shape dy = read_sizes(command, ConvFile::dy);
  check_axes(command, ConvFile::x, x, w);
  check_axes(command, ConvFile::dy, dy, w);
  ConvShape& shape = command.problem.shape;
  const Shape& image = x.empty() ? dy : x;
  shape.batch = image[0];
  command.dimensions = static_cast<int>(image.size()) - 2;
  take_spatial_sizes(x, &ConvAxis::size, shape);
  take_spatial_sizes(w, &ConvAxis::filter, shape);
  for (int absent = 0; absent < 3 - command.dimensions; ++absent) {
    *axes(shape)[absent] = {};
    command.output_sizes[absent].reset();
  }
  if (x.empty() && command.pad_mode == PadMode::given) fit_x_to(dy, shape);
  take_channels(x, w, dy, command);
  settle_shape(command);

  for (const ConvFile file : {ConvFile::x, ConvFile::w, ConvFile::dy, ConvFile::bias}) {
    if (!is_loaded(command, file) || (file == ConvFile::bias && !command.adds_bias)) continue;
    const path source = path_of(command.load, file);
    const Shape found = support::read_npy_shape(source);
    if (found != file_shape(command, file)) {
      fail(source.string(), " has shape ", describe(found), ": must be ",
           describe(file_shape(command, file)), " to fit the line and ",
           x.empty() ? "dy.npy, " : "x.npy, ", describe(image), ", read with the channels second");
    }
  }
  command.notes.push_back("the sizes of the loaded files replaced the line's");
}

std::vector<double> input_values(const ConvCommand& command, ConvFile file) {
  const support::ElementType type = command.problem.type;
  if (!is_loaded(command, file)) {
    const Shape shape = file_shape(command, file);
    return support::random_values(
        type, std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies()),
        static_cast<std::uint64_t>(file));
  }
  std::vector<double> values = support::read_npy_values(path_of(command.load, file), type);
  for (double& value : values) value = support::round_to(type, value);
  flip_if_asked(command, file, values);
  return values;
}

void dump(const ConvCommand& command, ConvFile file, std::vector<double> values) {
  flip_if_asked(command, file, values);
  support::write_npy(path_of(command.dump, file), file_shape(command, file), values);
}

}  // namespace cohort::harness
