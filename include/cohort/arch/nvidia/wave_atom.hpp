// mma.sync as a WaveAtom; arch/amd/wave_atom.hpp documents the members.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cohort/arch/nvidia/memory.hpp"
#include "cohort/core/half.hpp"
#include "cohort/core/vector.hpp"

namespace cohort::detail {

template <Target target, class T>
struct WaveAtom {
  using Rows = Vector<std::uint32_t, 4>;
  using Columns = Vector<std::uint32_t, 2>;
  using Accumulators = Vector<float, 4>;
  static constexpr int lane_rows = 2;
  static constexpr int vector_width = 2;

  static constexpr int pieces = 1;

  COHORT_DEVICE static int chunk_of(int lane, int /*piece*/) { return lane / 16; }

  template <class Offset>
  COHORT_DEVICE static Rows load_rows(const Offset& offset) {
    Rows a;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                 : "r"(shared_address(offset(0))));
    return a;
  }

  template <class Offset>
  COHORT_DEVICE static Rows load_rows_transposed(int lane, const Offset& offset) {
    Rows a;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                 : "r"(shared_address(offset(lane & 8, (lane % 8) + (lane / 16 * 8)))));
    return a;
  }

  template <class Offset>
  COHORT_DEVICE static Columns load_columns_transposed(int lane, const Offset& offset) {
    Columns b;
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(b[0]), "=r"(b[1])
                 : "r"(shared_address(offset(0, lane % 16))));
    return b;
  }

  COHORT_DEVICE static void multiply(const Rows& a, const Columns& b, Accumulators& d) {
#define COHORT_DETAIL_MMA(type)                                              \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
    if constexpr (std::is_same_v<T, f16>) {  // NOLINT(bugprone-branch-clone): the texts differ.
      COHORT_DETAIL_MMA("f16");
    } else {
      COHORT_DETAIL_MMA("bf16");
    }
#undef COHORT_DETAIL_MMA
  }

  static constexpr int columns = 8;
  static constexpr int depth_lanes = 4;
  COHORT_DEVICE static int depth_lane(int lane) { return lane % 4; }

  COHORT_DEVICE static void multiply_chunks(const Chunk (&rows)[lane_rows][pieces],
                                            const Chunk (&column)[pieces], Accumulators& d) {
    COHORT_UNROLL
    for (int i = 0; i < 4; i += 2) {
      multiply({rows[0][0][i], rows[1][0][i], rows[0][0][i + 1], rows[1][0][i + 1]},
               {column[0][i], column[0][i + 1]}, d);
    }
  }

  COHORT_DEVICE static int operand_column(int lane) { return lane / 4; }
  COHORT_DEVICE static int operand_depth(int lane, int value) {
    return (value / 2 * 8) + (lane % 4 * 2) + (value % 2);
  }
  COHORT_DEVICE static int accumulator_row(int lane, int i) { return ((lane >> 2) & 7) + (8 * i); }
  COHORT_DEVICE static int accumulator_column(int lane) { return lane % 4 * 2; }
};

}  // namespace cohort::detail
