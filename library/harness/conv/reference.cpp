#include "conv/reference.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>
#include <vector>

#include "support/error.hpp"
#include "support/parallel.hpp"
#include "support/random.hpp"

namespace cohort::harness {
namespace {

using support::ReferenceSum;

/// Along one axis, an x, a w and a y that belong to one product.
struct Meeting {
  std::int64_t x;
  std::int64_t w;
  std::int64_t y;
};

class Reference {
 public:
  explicit Reference(const ConvOperands& operands)
      : direction_(operands.call.direction),
        shape_(operands.call.shape),
        x_(operands.x.download()),
        w_(operands.w.download()),
        y_(operands.y.download()) {}

  [[nodiscard]] const HostTensor& result() const {
    if (direction_ == Direction::forward) return y_;
    return direction_ == Direction::backward_data ? x_ : w_;
  }

  [[nodiscard]] ReferenceSum sum(const Index& at) const {
    const std::vector<Meeting> depths = meetings(3, shape_.depth, at[3]);
    const std::vector<Meeting> heights = meetings(4, shape_.height, at[4]);
    const std::vector<Meeting> widths = meetings(5, shape_.width, at[5]);
    const std::vector<Meeting> starts = batches_and_channels(at);
    ReferenceSum sum;
    for (const Meeting& start : starts) {
      for (const Meeting& d : depths) {
        for (const Meeting& h : heights) {
          for (const Meeting& w : widths) {
            sum.add(product(
                {start.x + d.x + h.x + w.x, start.w + d.w + h.w + w.w, start.y + d.y + h.y + w.y}));
          }
        }
      }
    }
    return sum;
  }

 private:
  [[nodiscard]] double product(const Meeting& offsets) const {
    if (direction_ == Direction::forward) return x_.at_offset(offsets.x) * w_.at_offset(offsets.w);
    return y_.at_offset(offsets.y) * (direction_ == Direction::backward_data
                                          ? w_.at_offset(offsets.w)
                                          : x_.at_offset(offsets.x));
  }

  /// The offsets of the products for the result's index `at` along a spatial axis. They obey
  /// fine = coarse * stride + tap * dilation - pad, where y is coarse; if transposed, x is.
  [[nodiscard]] std::vector<Meeting> meetings(int place, const ConvAxis& axis,
                                              std::int64_t at) const {
    const bool transposed = shape_.transposed;
    const std::int64_t coarse_size = (transposed ? x_ : y_).layout.sizes[place];
    const std::int64_t fine_size = (transposed ? y_ : x_).layout.sizes[place];
    std::vector<Meeting> found;
    const auto add = [&](std::int64_t coarse, std::int64_t tap) {
      const std::int64_t fine = (coarse * axis.stride) + (tap * axis.dilation) - axis.pad_before;
      if (coarse < 0 || coarse >= coarse_size || fine < 0 || fine >= fine_size) return;
      found.push_back({(transposed ? coarse : fine) * x_.layout.strides[place],
                       tap * w_.layout.strides[place],
                       (transposed ? fine : coarse) * y_.layout.strides[place]});
    };
    if (direction_ == Direction::backward_weight) {
      for (std::int64_t coarse = 0; coarse < coarse_size; ++coarse) add(coarse, at);
    } else if ((direction_ == Direction::forward) != transposed) {
      for (std::int64_t tap = 0; tap < axis.filter; ++tap) add(at, tap);
    } else {
      for (std::int64_t tap = 0; tap < axis.filter; ++tap) {
        const std::int64_t scaled = at + axis.pad_before - (tap * axis.dilation);
        if (scaled % axis.stride == 0) add(scaled / axis.stride, tap);
      }
    }
    return found;
  }

  /// The same for the three leading axes.
  [[nodiscard]] std::vector<Meeting> batches_and_channels(const Index& at) const {
    const bool transposed = shape_.transposed;
    std::vector<Meeting> found;
    const auto add = [&](std::int64_t n, std::int64_t g, std::int64_t k, std::int64_t c) {
      found.push_back({x_.layout.offset({n, g, c}),
                       w_.layout.offset({g, transposed ? c : k, transposed ? k : c}),
                       y_.layout.offset({n, g, k})});
    };
    if (direction_ == Direction::forward) {
      for (std::int64_t c = 0; c < shape_.in_channels; ++c) add(at[0], at[1], at[2], c);
    } else if (direction_ == Direction::backward_data) {
      for (std::int64_t k = 0; k < shape_.out_channels; ++k) add(at[0], at[1], k, at[2]);
    } else {
      for (std::int64_t n = 0; n < shape_.batch; ++n) {
        add(n, at[0], at[transposed ? 2 : 1], at[transposed ? 1 : 2]);
      }
    }
    return found;
  }

  Direction direction_;
  ConvShape shape_;
  HostTensor x_;
  HostTensor w_;
  HostTensor y_;
};

Index index_at(std::int64_t offset, const Index& sizes, const Index& strides) {
  Index index{};
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (sizes[axis] > 1) index[axis] = offset / strides[axis] % sizes[axis];
  }
  return index;
}

/// In each range of a packed result, the first few elements that a kernel left as NaN.
void add_unwritten(const HostTensor& result, std::set<Index>& indices) {
  const TensorLayout& layout = result.layout;
  const std::int64_t elements = count(layout.sizes);
  if (result.bytes.size() != elements * size_of(layout.type)) return;
  std::mutex mutex;
  support::in_parallel_ranges(elements, 1.0 * elements, [&](std::int64_t offset, std::int64_t end) {
    for (int room = 8; offset < end && room > 0; ++offset) {
      if (!std::isnan(result.at_offset(offset))) continue;
      const std::scoped_lock lock(mutex);
      indices.insert(index_at(offset, layout.sizes, layout.strides));
      --room;
    }
  });
}

/// A third of the coordinates lie at an end of their axis, where padding and tile edges are.
std::vector<Index> sample(const HostTensor& result, std::int64_t draws) {
  const Index& sizes = result.layout.sizes;
  Index last = sizes;
  for (std::int64_t& value : last) --value;
  std::set<Index> indices{Index{}, last};
  support::Random random(1);
  for (; draws > 0; --draws) {
    Index index{};
    std::ranges::transform(last, index.begin(), [&](std::int64_t end) {
      return random.one_in(3) ? random.between(0, 1) * end : random.between(0, end);
    });
    indices.insert(index);
  }
  add_unwritten(result, indices);
  return {indices.begin(), indices.end()};
}

}  // namespace

ConvVerification verify(const ConvOperands& operands, double budget,
                        const ConvReferenceEpilogue& epilogue) {
  const Reference reference(operands);
  const HostTensor& result = reference.result();
  const support::ElementType type = result.layout.type;
  const Index& sizes = result.layout.sizes;
  const std::int64_t elements = count(sizes);
  // Setting a sum up takes about as long as this many of its terms.
  constexpr double overhead = 100;
  const double cost =
      ConvProblem{.shape = operands.call.shape}.multiply_adds() + (overhead * elements);
  const bool is_sampled = cost > budget;
  const std::vector<Index> drawn =
      is_sampled
          ? sample(result, static_cast<std::int64_t>(std::max(16.0, elements * budget / cost)))
          : std::vector<Index>{};
  const Index order = packed_strides(sizes, ImageLayout::ngchw);
  const auto mismatch = [&](std::int64_t i) -> std::string {
    const Index index = is_sampled ? drawn[i] : index_at(i, sizes, order);
    ReferenceSum sum = reference.sum(index);
    if (epilogue) epilogue(sum, index);
    if (support::agrees(result.at(index), type, sum)) return {};
    constexpr const char* names[] = {"y", "dx", "dw"};
    return support::text(names[static_cast<int>(operands.call.direction)], describe(index), " = ",
                         result.at(index), ", but the reference has ", sum.value, " within ",
                         support::tolerance(type, sum));
  };
  const std::int64_t checked = is_sampled ? std::ssize(drawn) : elements;
  const auto [wrong, first] = support::find_mismatches(checked, std::min(cost, budget), mismatch);
  return {.elements = elements, .checked = checked, .wrong = wrong, .first_mismatch = first};
}

}  // namespace cohort::harness
