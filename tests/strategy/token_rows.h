// Packed rows of tokens, and what a trainer should get of them.

#ifndef MIRRORFEED_TESTS_STRATEGY_TOKEN_ROWS_H_
#define MIRRORFEED_TESTS_STRATEGY_TOKEN_ROWS_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/strategy/feed_fixture.h"

namespace mirrorfeed::test {

inline constexpr int64_t kRowLength = 96;
inline constexpr int64_t kNoLoss = -100;

// Those of a row's documents. What is left of it is padding.
inline Ids DocumentLengths(int64_t row) {
  if (row % 5 == 4) return {kRowLength};
  return {1 + row % 7, 33 + row % 11, 1, 2 + row % 3};
}

// Each token tells its row and place.
inline Ids TokensOfRow(int64_t row) { return Iota(kRowLength, 1000 * row); }

inline Ids TargetsOfRow(int64_t row) {
  Ids targets;
  for (const int64_t length : DocumentLengths(row)) {
    for (int64_t i = 1; i < length; ++i)
      targets.push_back(1000 * row + std::ssize(targets) + 1);
    targets.push_back(kNoLoss);
  }
  targets.resize(kRowLength, kNoLoss);
  return targets;
}

inline int64_t LossTokensIn(const Ids& targets) {
  return std::ssize(targets) - std::ranges::count(targets, kNoLoss);
}

inline int64_t LossTokensOfRows(const Ids& rows) {
  int64_t tokens = 0;
  for (const int64_t row : rows) tokens += LossTokensIn(TargetsOfRow(row));
  return tokens;
}

// Of those rows, and then of so many that pad them.
inline Ids CuSeqlensOfRows(const Ids& rows, int64_t padding = 0) {
  Ids ends = {0};
  for (const int64_t row : rows) {
    const int64_t end = ends.back() + kRowLength;
    for (const int64_t length : DocumentLengths(row))
      ends.push_back(ends.back() + length);
    if (ends.back() < end) ends.push_back(end);
  }
  for (; padding > 0; --padding) ends.push_back(ends.back() + kRowLength);
  return ends;
}

// Gives elements that have an "id" the "tokens" and "segments" of that row.
inline Dataset AsPackedRows(const Dataset& ids) {
  const auto write = [](const ElementView& in, const ElementWriter& out) {
    const int64_t row = out["id"].data<int64_t>()[0] =
        in["id"].data<int64_t>()[0];
    std::ranges::copy(TokensOfRow(row), out["tokens"].data<int64_t>());
    int32_t* next = out["segments"].data<int32_t>();
    std::fill_n(next, kRowLength, 0);
    for (int32_t segment = 0; const int64_t length : DocumentLengths(row))
      next = std::fill_n(next, length, ++segment);
    return absl::OkStatus();
  };
  return ids.Map(Function::OnElement(
      write, {.output = {{{"id", DType::kInt64},
                          {"tokens", DType::kInt64, {kRowLength}},
                          {"segments", DType::kInt32, {kRowLength}}}},
              .pure = true}));
}

inline Dataset TrainingRows(const Dataset& ids) {
  return AsPackedRows(ids).Map(fn::NextTokenTargets());
}

inline FeedOptions CountingTokens(FeedOptions options = {}) {
  options.cu_seqlens = "segments";
  options.loss_tokens = "targets";
  return options;
}

inline Ids ReadCuSeqlens(const Replica& replica) {
  const Tensor copy = replica.Read("cu_seqlens").value();
  const auto values = copy.values<int32_t>();
  return {values.begin(), values.end()};
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_TOKEN_ROWS_H_
