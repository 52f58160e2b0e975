#include "runtime/src/stages/weighted_draws.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "base/interface/checksum.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// The unit at `word` / 2^64 of the way through `total`.
uint64_t UnitAt(uint64_t word, uint64_t total) {
  return static_cast<uint64_t>(static_cast<unsigned __int128>(word) * total >>
                               64);
}

// The power of two that brings their sum to between 2^61 and 2^62.
int ScaleOfWeights(std::span<const double> weights) {
  // Relative to the largest, so that the sum cannot overflow.
  const int largest = std::ilogb(std::ranges::max(weights));
  double sum = 0;
  for (const double weight : weights) sum += std::ldexp(weight, -largest);
  return 61 - largest - std::ilogb(sum);
}

class IndependentDraws final : public WeightedDraws {
 public:
  IndependentDraws(WeightsPtr weights, uint64_t key)
      : weights_(std::move(weights)), words_{.key = key} {}

  absl::Status Prepare(int64_t /*end*/, RunContext& /*context*/) override {
    return absl::OkStatus();
  }

  void Apply(std::span<int64_t> draws) const override {
    for (int64_t& draw : draws) draw = weights_->RowAt(words_.Word64(draw));
  }

 private:
  const WeightsPtr weights_;
  const PhiloxStream words_;
};

// Draws no further than it is asked to, so a pass starts with little wait.
class SuccessiveDraws final : public WeightedDraws {
 public:
  SuccessiveDraws(WeightsPtr weights, uint64_t key, int64_t count)
      : weights_(std::move(weights)), words_{.key = key}, count_(count) {}

  absl::Status Prepare(int64_t end, RunContext& context) override {
    constexpr int64_t kDrawsBetweenChecks = 65536;
    if (rows_.data() == nullptr) MF_RETURN_IF_ERROR(Start(*context.memory));
    while (drawn_ < end) {
      rows_.as<int64_t>()[drawn_] = TakeRowAt(words_.Word64(drawn_));
      if (++drawn_ % kDrawsBetweenChecks == 0)
        MF_RETURN_IF_ERROR(context.CheckStop());
    }
    // Steps may hold the rows while the next pass begins.
    if (drawn_ == count_) tree_ = Buffer();
    return absl::OkStatus();
  }

  void Apply(std::span<int64_t> draws) const override {
    for (int64_t& draw : draws) draw = rows_.as<int64_t>()[draw];
  }

 private:
  // Node n, from 1, of a Fenwick tree. It has the units that are left of the
  // n & -n rows before row n.
  uint64_t& TreeNode(int64_t n) const { return tree_.as<uint64_t>()[n - 1]; }

  absl::Status Start(MemoryPool& pool) {
    const int64_t size = weights_->size();
    MF_ASSIGN_OR_RETURN(tree_, pool.Allocate(size * int64_t{sizeof(uint64_t)}));
    MF_ASSIGN_OR_RETURN(rows_,
                        pool.Allocate(count_ * int64_t{sizeof(int64_t)}));
    for (int64_t n = 1; n <= size; ++n)
      TreeNode(n) = weights_->SumBefore(n) - weights_->SumBefore(n & (n - 1));
    units_left_ = weights_->SumBefore(size);
    return absl::OkStatus();
  }

  int64_t TakeRowAt(uint64_t word) {
    const int64_t size = weights_->size();
    uint64_t unit = UnitAt(word, units_left_);
    int64_t row = 0;
    for (auto step = static_cast<int64_t>(std::bit_floor<uint64_t>(size));
         step > 0; step /= 2) {
      if (row + step > size || TreeNode(row + step) > unit) continue;
      row += step;
      unit -= TreeNode(row);
    }
    const uint64_t weight =
        weights_->SumBefore(row + 1) - weights_->SumBefore(row);
    for (int64_t n = row + 1; n <= size; n += n & -n) TreeNode(n) -= weight;
    units_left_ -= weight;
    return row;
  }

  const WeightsPtr weights_;
  const PhiloxStream words_;
  const int64_t count_;
  Buffer tree_;
  uint64_t units_left_ = 0;
  Buffer rows_;
  int64_t drawn_ = 0;
};

}  // namespace

absl::StatusOr<WeightsPtr> CumulativeWeights::Make(Buffer weights,
                                                   int64_t count,
                                                   MemoryPool& pool) {
  auto made = std::make_shared<CumulativeWeights>();
  made->size_ = count;
  made->sums_ = std::move(weights);
  made->SumUp();
  made->checksum_ =
      Checksum({made->sums_.as<char>(), count * sizeof(uint64_t)});
  MF_RETURN_IF_ERROR(made->MakeGuide(pool));
  return made;
}

int64_t CumulativeWeights::RowAt(uint64_t word) const {
  const uint64_t* const sums = sums_.as<uint64_t>();
  const int64_t* const bounds = guide_.as<int64_t>() + (word >> guide_shift_);
  return std::upper_bound(sums + bounds[0], sums + bounds[1],
                          UnitAt(word, SumBefore(size_))) -
         sums;
}

void CumulativeWeights::SumUp() {
  const std::span<double> weights(sums_.as<double>(), size_);
  const int scale = ScaleOfWeights(weights);
  uint64_t sum = 0;
  for (double& weight : weights) {
    // However small it is, a row that has a weight can be drawn.
    if (weight > 0) {
      sum += static_cast<uint64_t>(
          std::max(std::ceil(std::ldexp(weight, scale)), 1.0));
    }
    std::memcpy(&weight, &sum, sizeof(sum));
  }
}

absl::Status CumulativeWeights::MakeGuide(MemoryPool& pool) {
  constexpr int64_t kRowsInACacheLine = 8;
  const uint64_t entries =
      std::bit_floor<uint64_t>(std::max<int64_t>(size_ / kRowsInACacheLine, 2));
  guide_shift_ = 64 - std::countr_zero(entries);
  MF_ASSIGN_OR_RETURN(
      guide_,
      pool.Allocate(static_cast<int64_t>((entries + 1) * sizeof(int64_t))));
  int64_t row = 0;
  for (uint64_t entry = 0; entry < entries; ++entry) {
    const uint64_t unit = UnitAt(entry << guide_shift_, SumBefore(size_));
    while (SumBefore(row + 1) <= unit) ++row;
    guide_.as<int64_t>()[entry] = row;
  }
  guide_.as<int64_t>()[entries] = size_ - 1;
  return absl::OkStatus();
}

std::shared_ptr<WeightedDraws> DrawsWithReplacement(WeightsPtr weights,
                                                    uint64_t key) {
  return std::make_shared<IndependentDraws>(std::move(weights), key);
}

std::shared_ptr<WeightedDraws> DrawsWithoutReplacement(WeightsPtr weights,
                                                       uint64_t key,
                                                       int64_t count) {
  return std::make_shared<SuccessiveDraws>(std::move(weights), key, count);
}

int64_t BytesWithoutReplacement(int64_t rows, int64_t count) {
  return (rows + count) * int64_t{sizeof(int64_t)};
}

}  // namespace mirrorfeed::internal
