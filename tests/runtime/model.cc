#include "tests/runtime/model.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <iterator>
#include <numeric>
#include <utility>

#include "kernels/interface/permutation.h"
#include "kernels/interface/philox.h"
#include "runtime/src/stages/block_order.h"

namespace mirrorfeed::test::model {
namespace {

using internal::PhiloxStream;

class SourceStage final : public Stage {
 public:
  SourceStage(std::vector<Element> elements, int64_t max_reads)
      : elements_(std::move(elements)), reads_left_(max_reads) {}

  void Open() override { next_ = 0; }

  MaybeElement Next() override {
    if (--reads_left_ < 0) throw TooLong();
    if (next_ == elements_.size()) return std::nullopt;
    return elements_[next_++];
  }

 private:
  std::vector<Element> elements_;
  size_t next_ = 0;
  int64_t reads_left_;
};

// A stage whose passes are all alike, but for its input.
class SimpleStage final : public Stage {
 public:
  SimpleStage(StagePtr input, Pass fresh)
      : input_(std::move(input)), fresh_(std::move(fresh)) {}

  void Open() override {
    pass_ = fresh_;
    input_->Open();
  }

  MaybeElement Next() override { return pass_(*input_); }

 private:
  StagePtr input_;
  Pass fresh_;
  Pass pass_;
};

struct Words {
  PhiloxStream stream;
  uint64_t used = 0;

  uint32_t Next() {
    uint32_t word = 0;
    stream.Generate(used++, {&word, 1});
    return word;
  }
};

class ShuffleStage final : public Stage {
 public:
  ShuffleStage(StagePtr input, int64_t buffer_size, ShuffleOptions options)
      : input_(std::move(input)),
        buffer_size_(buffer_size),
        reshuffle_(options.reshuffle_each_iteration.value_or(true)) {
    int64_t seed = *options.seed % 2147483647;
    if (seed < 0) seed += 2147483647;
    master_.stream = {87654321, static_cast<uint64_t>(seed)};
  }

  void Open() override {
    words_ = {master_.stream};
    if (reshuffle_) words_.stream = {master_.Next(), master_.Next()};
    queue_.clear();
    input_is_open_ = false;
  }

  MaybeElement Next() override {
    if (!std::exchange(input_is_open_, true)) input_->Open();
    while (std::ssize(queue_) < buffer_size_) {
      MaybeElement element = input_->Next();
      if (!element) break;
      queue_.push_back(*std::move(element));
    }
    if (queue_.empty()) return std::nullopt;
    std::swap(queue_.front(), queue_[words_.Next() % queue_.size()]);
    Element front = std::move(queue_.front());
    queue_.pop_front();
    return front;
  }

 private:
  StagePtr input_;
  int64_t buffer_size_;
  bool reshuffle_;
  Words master_;
  Words words_;
  std::deque<Element> queue_;
  bool input_is_open_ = false;
};

// Takes a pass of the input and its key, and gives positions in that.
using Order = std::function<Ids(const std::vector<Element>&, uint64_t)>;

class PermutingStage final : public Stage {
 public:
  PermutingStage(StagePtr input, ShuffleOptions options, Order order)
      : input_(std::move(input)), options_(options), order_(std::move(order)) {}

  void Open() override {
    const PhiloxStream keys = {static_cast<uint64_t>(*options_.seed)};
    key_ = keys.Word64(
        options_.reshuffle_each_iteration.value_or(true) ? openings_++ : 0);
    all_.clear();
    positions_.clear();
    next_ = 0;
    input_is_read_ = false;
  }

  MaybeElement Next() override {
    if (!std::exchange(input_is_read_, true)) {
      input_->Open();
      while (MaybeElement element = input_->Next()) all_.push_back(*element);
      positions_ = order_(all_, key_);
    }
    if (next_ == std::ssize(positions_)) return std::nullopt;
    return all_[positions_[next_++]];
  }

 private:
  StagePtr input_;
  ShuffleOptions options_;
  Order order_;
  uint64_t openings_ = 0;
  uint64_t key_ = 0;
  std::vector<Element> all_;
  Ids positions_;
  int64_t next_ = 0;
  bool input_is_read_ = false;
};

std::vector<long double> WeightsOf(const std::vector<Element>& all,
                                   const WeightedSampleOptions& options) {
  std::vector<long double> values;
  for (const Element& element : all) {
    for (const Array& field : element.fields) {
      if (field.spec.name == options.weights ||
          field.spec.name == options.balance)
        values.push_back(field.values[0]);
    }
  }
  if (options.weights) return values;
  std::vector<long double> weights = values;
  for (long double& weight : weights) {
    weight = std::pow(std::ranges::count(values, weight),
                      -options.power.value_or(1));
  }
  return weights;
}

int64_t RowCount(const Element& batch) { return batch.fields[0].spec.shape[0]; }

Element Unstack(const Element& batch, int64_t index) {
  Element row = {RowOf(batch.fields, index)};
  for (const Flaw& flaw : batch.flaws) {
    if (flaw.rows.empty()) {
      row.flaws.push_back(flaw);
    } else if (flaw.rows.back() == index) {
      row.flaws.emplace_back(flaw).rows.pop_back();
    }
  }
  return row;
}

}  // namespace

Element Stack(const std::vector<Element>& members, int number) {
  Element batch = members[0];
  batch.flaws.clear();
  for (Array& field : batch.fields) {
    field.spec.shape = field.spec.shape.Stacked(std::ssize(members));
    field.values.clear();
  }
  bool alike = true;
  for (int64_t row = 0; row < std::ssize(members); ++row) {
    for (size_t f = 0; f < batch.fields.size(); ++f) {
      const Array& field = members[row].fields[f];
      alike = alike && field.spec == members[0].fields[f].spec;
      std::vector<double>& values = batch.fields[f].values;
      values.insert(values.end(), field.values.begin(), field.values.end());
    }
    for (const Flaw& flaw : members[row].flaws) {
      batch.flaws.emplace_back(flaw).rows.push_back(row);
    }
  }
  if (alike) return batch;
  for (Array& field : batch.fields) {
    field.values.resize(field.spec.shape.value_count());
  }
  batch.flaws.push_back({number});
  for (Flaw& flaw : batch.flaws) flaw.rows.clear();
  return batch;
}

StagePtr Simple(StagePtr input, Pass pass) {
  return std::make_unique<SimpleStage>(std::move(input), std::move(pass));
}

void Receive(const Element& element) {
  if (element.flaws.empty()) return;
  std::vector<int> stages;
  for (const Flaw& flaw : element.flaws) stages.push_back(flaw.stage);
  throw Failure{stages};
}

Arrays RowOf(const Arrays& fields, int64_t index) {
  Arrays row;
  for (const auto& [spec, values] : fields) {
    const Shape shape = spec.shape.Row();
    const auto first = values.begin() + index * shape.value_count();
    row.push_back(
        {{spec.name, spec.dtype, shape}, {first, first + shape.value_count()}});
  }
  return row;
}

StagePtr Source(std::vector<Element> elements, int64_t max_reads) {
  return std::make_unique<SourceStage>(std::move(elements), max_reads);
}

StagePtr Batch(StagePtr input, int64_t size, bool drop_remainder, int number) {
  return Simple(std::move(input), [=](Stage& from) -> MaybeElement {
    std::vector<Element> members;
    while (std::ssize(members) < size) {
      MaybeElement member = from.Next();
      if (!member) break;
      members.push_back(*std::move(member));
    }
    if (std::ssize(members) < (drop_remainder ? size : 1)) return std::nullopt;
    return Stack(members, number);
  });
}

StagePtr Unbatch(StagePtr input) {
  return Simple(std::move(input),
                [batch = MaybeElement(),
                 next = int64_t{0}](Stage& from) mutable -> MaybeElement {
                  while (!batch || next == RowCount(*batch)) {
                    batch = from.Next();
                    next = 0;
                    if (!batch) return std::nullopt;
                  }
                  return Unstack(*batch, next++);
                });
}

StagePtr Shuffle(StagePtr input, int64_t buffer_size, ShuffleOptions options) {
  return std::make_unique<ShuffleStage>(std::move(input), buffer_size, options);
}

StagePtr GlobalShuffle(StagePtr input, ShuffleOptions options) {
  return std::make_unique<PermutingStage>(
      std::move(input), options,
      [](const std::vector<Element>& all, uint64_t key) {
        Ids positions = IdsFrom(0, std::ssize(all));
        for (int64_t& position : positions)
          position = internal::Permutation(std::ssize(all), key)(position);
        return positions;
      });
}

StagePtr BlockShuffle(StagePtr input, int64_t seed,
                      const internal::BlockSizes& sizes) {
  return std::make_unique<PermutingStage>(
      std::move(input), ShuffleOptions{seed, false},
      [sizes](const std::vector<Element>& all, uint64_t key) {
        Ids positions = IdsFrom(0, std::ssize(all));
        for (int64_t& position : positions) {
          internal::BlockOrder(std::ssize(all), sizes, 0, key)
              .Apply({&position, 1});
        }
        return positions;
      });
}

StagePtr WeightedSample(StagePtr input, const WeightedSampleOptions& options) {
  return std::make_unique<PermutingStage>(
      std::move(input),
      ShuffleOptions{options.seed, options.reshuffle_each_iteration},
      [options](const std::vector<Element>& all, uint64_t key) {
        std::vector<long double> weights = WeightsOf(all, options);
        Ids rows(options.num_samples.value_or(std::ssize(all)));
        for (uint64_t draw = 0; int64_t& row : rows) {
          long double place =
              PhiloxStream{key}.Word64(draw++) * 0x1p-64L *
              std::accumulate(weights.begin(), weights.end(), 0.0L);
          while (place >= weights.at(row)) place -= weights[row++];
          if (!options.replacement) weights[row] = 0;
        }
        return rows;
      });
}

StagePtr Shard(StagePtr input, int64_t shards, int64_t index) {
  return Simple(std::move(input), [=, seen = int64_t{0}](Stage& from) mutable {
    MaybeElement element = from.Next();
    while (element && seen++ % shards != index) element = from.Next();
    return element;
  });
}

StagePtr Split(StagePtr input, std::function<bool(int64_t)> keeps) {
  return Simple(std::move(input), [keeps = std::move(keeps),
                                   seen = int64_t{0}](Stage& from) mutable {
    for (;;) {
      const bool is_kept = keeps(seen++);
      MaybeElement element = from.Next();
      if (!element || is_kept) return element;
    }
  });
}

StagePtr Take(StagePtr input, int64_t count) {
  return Simple(std::move(input), [count](Stage& from) mutable -> MaybeElement {
    if (count == 0) return std::nullopt;
    MaybeElement element = from.Next();
    --count;
    return element;
  });
}

StagePtr Skip(StagePtr input, int64_t count) {
  return Simple(std::move(input), [count](Stage& from) mutable -> MaybeElement {
    if (count < 0) return std::nullopt;
    for (; count > 0; --count) from.Next();
    return from.Next();
  });
}

StagePtr Repeat(StagePtr input, int64_t count) {
  return Simple(std::move(input),
                [count, passes = int64_t{0},
                 pass_is_empty = true](Stage& from) mutable -> MaybeElement {
                  while (passes != count) {
                    if (MaybeElement element = from.Next()) {
                      pass_is_empty = false;
                      return element;
                    }
                    if (count < 0 && pass_is_empty) break;
                    ++passes;
                    pass_is_empty = true;
                    if (count != 1) from.Open();
                  }
                  return std::nullopt;
                });
}

StagePtr Map(StagePtr input, std::function<void(Element&)> change) {
  // Shared, because a function's state runs on from one pass to the next.
  const auto shared = std::make_shared<decltype(change)>(std::move(change));
  return Simple(std::move(input), [shared](Stage& from) {
    MaybeElement element = from.Next();
    if (element) (*shared)(*element);
    return element;
  });
}

StagePtr DropShort(StagePtr input, int64_t rows) {
  return Simple(std::move(input), [rows](Stage& from) {
    MaybeElement element = from.Next();
    while (element && RowCount(*element) < rows) element = from.Next();
    return element;
  });
}

}  // namespace mirrorfeed::test::model
