#pragma once

#include "cohort/epilogue/store.hpp"
#include "cohort/epilogue/store_values.hpp"

namespace cohort::detail {

/// Adds split-K's partials in a fixed order, and stores the totals through the Problem's output.
template <class Problem>
struct SplitKReduce {
  struct Params {
    typename Problem::Params problem;
    Partials partials;
    TileShape shape;
    int tiles;
    int parts;  ///< Blocks that share a tile.
  };

  static constexpr int threads = 256;
  static constexpr int shared_bytes = 0;
  static constexpr int vector_width = 4;

  COHORT_DEVICE static void run(const Params& params) {
    const TileShape shape = params.shape;
    const int first = ((block_index() % params.parts * threads) + thread_index()) * vector_width;
    const int stride = block_count() / params.parts;
    Problem problem(params.problem, shape);
    for (int tile = block_index() / params.parts; tile < params.tiles && problem.find(tile);
         tile += stride) {
      const auto output = problem.output();
      const int row = first / shape.n;
      const int column = first % shape.n;
      if (row < min(output.rows, shape.m) && column < output.columns) {
        const int pitch = problem.partial_row();
        const FastDivisor split_k = params.partials.split_k;
        const Partials of_row{problem.partials_at(params.partials.data) +
                                  (std::int64_t{row} * split_k.divisor() * pitch),
                              split_k};
        store(output, output.row(row), column,
              of_row.total<vector_width, 4>(0, {1, pitch}, column));
      }
    }
  }

 private:
  using Values = Vector<float, vector_width>;

  template <class Output, class Row>
  COHORT_DEVICE static void store(const Output& output, const Row& row, int column,
                                  const Values& sum) {
    if (output.vectors) return store_vector(output, row, column, sum);
    COHORT_UNROLL
    for (int i = 0; i < vector_width; ++i) {
      if (column + i < output.columns) store_one(output, row, column + i, sum[i]);
    }
  }
};

}  // namespace cohort::detail
