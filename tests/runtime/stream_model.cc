#include "tests/runtime/stream_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kernels/interface/philox.h"

namespace mirrorfeed::test::model {
namespace {

// A stage made of two functions that share their state.
class Composed final : public Stage {
 public:
  Composed(std::function<void()> open, std::function<MaybeElement()> next)
      : open_(std::move(open)), next_(std::move(next)) {}

  void Open() override { open_(); }
  MaybeElement Next() override { return next_(); }

 private:
  std::function<void()> open_;
  std::function<MaybeElement()> next_;
};

// What one call of Next gave.
struct Outcome {
  static Outcome Of(Stage& stage) try {
    return {stage.Next()};
  } catch (const Failure& failure) {
    return {.failure = failure};
  }

  MaybeElement Get() const {
    if (failure) throw Failure(*failure);
    return element;
  }

  MaybeElement element;
  std::optional<Failure> failure;
};

struct Pair {
  std::array<StagePtr, 2> inputs;
  std::array<bool, 2> ended = {};
  uint64_t openings = 0;
  uint64_t draws = 0;

  static std::shared_ptr<Pair> Of(StagePtr first, StagePtr second) {
    return std::make_shared<Pair>(Pair{{std::move(first), std::move(second)}});
  }

  void OpenFirst() {
    ended = {};
    draws = 0;
    ++openings;
    inputs[0]->Open();
  }

  void OpenBoth() {
    OpenFirst();
    inputs[1]->Open();
  }
};

void Pad(Array& field, const Shape& shape, double value) {
  const Array old = field;
  field.spec.shape = shape;
  field.values.assign(shape.value_count(), value);
  for (int64_t from = 0; from < std::ssize(old.values); ++from) {
    int64_t to = 0;
    for (int64_t axis = std::ssize(shape) - 1, rest = from, step = 1; axis >= 0;
         step *= shape[axis--]) {
      to += rest % old.spec.shape[axis] * step;
      rest /= old.spec.shape[axis];
    }
    field.values[to] = old.values[from];
  }
}

Element PadAndStack(std::vector<Element> members, const ElementSpec& spec,
                    const PaddedBatchOptions& options) {
  for (const std::string& name : options.lengths) {
    for (Element& member : members) {
      const int64_t length =
          member.fields[*FindField(spec, name)].spec.shape[0];
      member.fields.push_back(
          {{name + "_length", DType::kInt64}, {static_cast<double>(length)}});
    }
  }
  for (size_t f = 0; f < spec.size(); ++f) {
    Shape shape = spec[f].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] != kUnknownDim) continue;
      for (const Element& member : members)
        shape[axis] = std::max(shape[axis], member.fields[f].spec.shape[axis]);
      while (shape[axis] % options.pad_to_multiple != 0) ++shape[axis];
    }
    for (Element& member : members) {
      Pad(member.fields[f], shape,
          spec[f].dtype == DType::kString
              ? 0
              : std::get<int64_t>(options.padding_value));
    }
  }
  return Stack(members, 0);
}

}  // namespace

StagePtr Filter(StagePtr input, std::function<bool(const Element&)> keeps) {
  const auto shared = std::make_shared<decltype(keeps)>(std::move(keeps));
  return Simple(std::move(input), [shared](Stage& from) {
    MaybeElement element = from.Next();
    while (element && !(*shared)(*element)) element = from.Next();
    return element;
  });
}

StagePtr IgnoreErrors(StagePtr input) {
  return Simple(std::move(input), [](Stage& from) {
    while (true) {
      const auto [element, failure] = Outcome::Of(from);
      if (!failure && (!element || element->flaws.empty())) return element;
    }
  });
}

StagePtr Enumerate(StagePtr input, int64_t start) {
  return Simple(std::move(input), [next = static_cast<double>(start)](
                                      Stage& from) mutable {
    const double index = next++;
    MaybeElement element = from.Next();
    if (element) element->fields.push_back({{"index", DType::kInt64}, {index}});
    return element;
  });
}

StagePtr Cache(StagePtr input) {
  struct Kept {
    StagePtr input;
    std::vector<Outcome> outcomes;
    bool is_complete = false;
    size_t next = 0;
  };
  const auto kept = std::make_shared<Kept>(Kept{std::move(input)});
  const auto open = [kept] {
    kept->next = 0;
    if (kept->is_complete) return;
    kept->outcomes.clear();
    kept->input->Open();
  };
  return std::make_unique<Composed>(open, [kept]() -> MaybeElement {
    if (!kept->is_complete) {
      Outcome outcome = Outcome::Of(*kept->input);
      kept->is_complete = !outcome.element && !outcome.failure;
      if (outcome.element) {
        for (Flaw& flaw : outcome.element->flaws) flaw.rows.clear();
      }
      if (!kept->is_complete) kept->outcomes.push_back(std::move(outcome));
    }
    if (kept->next == kept->outcomes.size()) return std::nullopt;
    return kept->outcomes[kept->next++].Get();
  });
}

StagePtr Zip(StagePtr first, StagePtr second) {
  const auto pair = Pair::Of(std::move(first), std::move(second));
  return std::make_unique<Composed>(
      [pair] { pair->OpenBoth(); },
      [pair]() -> MaybeElement {
        if (pair->ended[0]) return std::nullopt;
        const std::array both = {Outcome::Of(*pair->inputs[0]),
                                 Outcome::Of(*pair->inputs[1])};
        for (const Outcome& one : both)
          pair->ended[0] |= !one.element && !one.failure;
        MaybeElement zipped = both[0].Get();
        const MaybeElement other = both[1].Get();
        if (!zipped || !other) return std::nullopt;
        zipped->fields.insert(zipped->fields.end(), other->fields.begin(),
                              other->fields.end());
        zipped->flaws.insert(zipped->flaws.end(), other->flaws.begin(),
                             other->flaws.end());
        return zipped;
      });
}

StagePtr Concatenate(StagePtr first, StagePtr second) {
  const auto pair = Pair::Of(std::move(first), std::move(second));
  return std::make_unique<Composed>(
      [pair] { pair->OpenFirst(); },
      [pair] {
        if (!pair->ended[0]) {
          if (MaybeElement element = pair->inputs[0]->Next()) return element;
          pair->ended[0] = true;
          pair->inputs[1]->Open();
        }
        return pair->inputs[1]->Next();
      });
}

StagePtr Sample(StagePtr first, StagePtr second, const SampleOptions& options) {
  const auto pair = Pair::Of(std::move(first), std::move(second));
  return std::make_unique<Composed>(
      [pair] { pair->OpenBoth(); },
      [pair, options]() -> MaybeElement {
        const internal::PhiloxStream words = {
            static_cast<uint64_t>(*options.seed),
            ~(options.reshuffle_each_iteration.value_or(true)
                  ? pair->openings - 1
                  : 0)};
        while (!pair->ended[0] || !pair->ended[1]) {
          const double point =
              std::ldexp(words.Word64(pair->draws++) >> 11, -53);
          const bool takes_second =
              pair->ended[0] ||
              (!pair->ended[1] &&
               point * (options.weights[0] + options.weights[1]) >=
                   options.weights[0]);
          if (MaybeElement element = pair->inputs[takes_second ? 1 : 0]->Next())
            return element;
          pair->ended[takes_second ? 1 : 0] = true;
          if (options.stop_on_empty_dataset) pair->ended = {true, true};
        }
        return std::nullopt;
      });
}

StagePtr Interleave(StagePtr input,
                    std::function<StagePtr(const Element&)> inner,
                    int64_t cycle, int64_t block) {
  return Simple(
      std::move(input),
      [inner = std::move(inner), block,
       slots = std::vector<std::shared_ptr<Stage>>(cycle), turn = size_t{0},
       taken = int64_t{0}, ended = false](Stage& from) mutable -> MaybeElement {
        while (!ended ||
               std::ranges::count(slots, nullptr) < std::ssize(slots)) {
          std::shared_ptr<Stage>& slot = slots[turn % slots.size()];
          if (slot == nullptr && !ended) {
            const MaybeElement outer = from.Next();
            ended = !outer;
            if (ended) continue;
            Receive(*outer);
            slot = inner(*outer);
            slot->Open();
          }
          MaybeElement element = slot != nullptr ? slot->Next() : std::nullopt;
          if (!element) slot = nullptr;
          if (!element || ++taken == block) {
            taken = 0;
            ++turn;
          }
          if (element) return element;
        }
        return std::nullopt;
      });
}

StagePtr Buckets(StagePtr input, const ElementSpec& spec,
                 std::function<size_t(const Element&)> bucket_of,
                 std::vector<int64_t> sizes,
                 const PaddedBatchOptions& options) {
  std::vector<std::vector<Element>> buckets(sizes.size());
  return Simple(
      std::move(input),
      [spec, options, buckets, bucket_of = std::move(bucket_of),
       sizes = std::move(sizes)](Stage& from) mutable -> MaybeElement {
        while (const MaybeElement element = from.Next()) {
          const size_t number = bucket_of(*element);
          buckets[number].push_back(*element);
          if (std::ssize(buckets[number]) == sizes[number])
            return PadAndStack(std::exchange(buckets[number], {}), spec,
                               options);
        }
        for (std::vector<Element>& bucket : buckets) {
          if (!bucket.empty() && !options.drop_remainder)
            return PadAndStack(std::exchange(bucket, {}), spec, options);
        }
        return std::nullopt;
      });
}

}  // namespace mirrorfeed::test::model
