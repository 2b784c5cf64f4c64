// What run_tiles asks of a Problem and its views, in the order of docs/composing.md.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cohort/op/misuse.hpp"
#include "cohort/tile/view.hpp"

namespace cohort::detail {

template <class View>
COHORT_HOST_DEVICE constexpr bool is_operand_view() {
  COHORT_DETAIL_RULE(
      "an operand view needs `using Element =` cohort::f16, cohort::bf16 or float",
      requires { requires Real<typename View::Element>; });
  COHORT_DETAIL_RULE(
      "an operand view needs `static constexpr cohort::Major major`",
      requires { typename std::integral_constant<Major, View::major>; });
  COHORT_DETAIL_RULE(
      "an operand view needs `const Element* origin(int k) const`", requires(const View view) {
        { view.origin(0) } -> std::convertible_to<const typename View::Element*>;
      });
  COHORT_DETAIL_RULE(
      "an operand view needs the const functions row(int i), depth(int k, int j) and "
      "`cohort::Location locate(row, depth)`, which takes their results",
      requires(const View view) {
        { view.locate(view.row(0), view.depth(0, 0)) } -> std::same_as<Location>;
      });
  COHORT_DETAIL_RULE(
      "an operand view needs `bool rows_adjacent() const`",
      requires(const View view) { view.rows_adjacent(); });
  COHORT_DETAIL_RULE(
      "an operand view is default-constructed and assigned, so it may hold pointers but no "
      "references or const members",
      std::semiregular<View>);
  COHORT_DETAIL_RULE(
      "cohort's own views reserve the member names `map` and `distance`",
      !requires(View view) { view.map; } && !requires(View view) { view.distance; });
  return true;
}

template <class View>
COHORT_HOST_DEVICE constexpr bool is_output_view() {
  COHORT_DETAIL_RULE(
      "an output view needs `using Element =` cohort::f16, cohort::bf16 or float",
      requires { requires Real<typename View::Element>; });
  COHORT_DETAIL_RULE(
      "an output view needs the members `int rows`, `int columns` and `bool vectors`",
      requires(const View view) { view.vectors ? view.rows : view.columns; });
  COHORT_DETAIL_RULE(
      "an output view needs the const functions row(int i) and `Element* at(row, int j)`",
      requires(const View view) {
        { view.at(view.row(0), 0) } -> std::same_as<typename View::Element*>;
      });
  COHORT_DETAIL_RULE(
      "an output view needs `float apply(float sum, row, int j) const`", requires(const View view) {
        { view.apply(0.0F, view.row(0), 0) } -> std::convertible_to<float>;
      });
  COHORT_DETAIL_RULE(
      "an output view needs `static constexpr bool is_plain`",
      requires { typename std::bool_constant<View::is_plain>; });
  COHORT_DETAIL_RULE(
      "an output view needs `bool rows_adjacent() const`",
      requires(const View view) { view.rows_adjacent(); });
  return true;
}

template <class Problem, class Params>
COHORT_HOST_DEVICE constexpr bool has_problem_members() {
  COHORT_DETAIL_RULE(
      "a Problem needs a type `Params`, and run_tiles takes an object of that type",
      requires { requires std::same_as<typename Problem::Params, Params>; });
  COHORT_DETAIL_RULE("a Problem's Params are copied to the GPU, so they must be trivially copyable",
                     std::is_trivially_copyable_v<Params>);
  COHORT_DETAIL_RULE(
      "a Problem needs `static std::int64_t tiles(const Params&, cohort::TileShape)`",
      requires(const Params params) {
        { Problem::tiles(params, TileShape{}) } -> std::integral;
      });
  COHORT_DETAIL_RULE(
      "a Problem needs a constructor from (const Params&, cohort::TileShape)",
      requires(const Params params) { Problem(params, TileShape{}); });
  COHORT_DETAIL_RULE(
      "a Problem needs `bool find(int tile)`", requires(Problem problem) {
        { problem.find(0) } -> std::same_as<bool>;
      });
  COHORT_DETAIL_RULE(
      "a Problem needs `int depth() const`", requires(const Problem problem) {
        { problem.depth() } -> std::same_as<int>;
      });
  COHORT_DETAIL_RULE(
      "a Problem needs the view types A, B and Output, and the const functions a(), b() and "
      "output() that return them",
      requires(const Problem problem) {
        { problem.a() } -> std::convertible_to<typename Problem::A>;
        { problem.b() } -> std::convertible_to<typename Problem::B>;
        { problem.output() } -> std::convertible_to<typename Problem::Output>;
      });
  return true;
}

template <class A, class B, Loader loader>
constexpr bool are_loadable() {
  COHORT_DETAIL_RULE("a Problem's A and B must have the same Element",
                     std::is_same_v<typename A::Element, typename B::Element>);
  COHORT_DETAIL_RULE(
      "float operands, and a view whose major is Major::any, need Loader::element",
      loader == Loader::element ||
          (sizeof(typename A::Element) == 2 && A::major != Major::any && B::major != Major::any));
  return true;
}

template <class Problem, class Params, Loader loader>
constexpr bool is_problem() {
  if constexpr (has_problem_members<Problem, Params>()) {
    using A = typename Problem::A;
    using B = typename Problem::B;
    if constexpr (is_operand_view<A>() && is_operand_view<B>()) {
      return is_output_view<typename Problem::Output>() && are_loadable<A, B, loader>();
    }
  }
  return false;
}

}  // namespace cohort::detail
