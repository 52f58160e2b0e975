#include "tests/runtime/token_model.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <optional>
#include <utility>

#include "runtime/src/stages/blend_tree.h"

namespace mirrorfeed::test::model {
namespace {

// One item of each field.
struct Item {
  Arrays fields;
  bool starts_piece = false;
};
using Items = std::deque<Item>;

Items ItemsOf(const Element& element, int number) {
  Receive(element);
  std::optional<int64_t> length;
  for (const Array& field : element.fields) {
    if (field.spec.shape.empty()) continue;
    if (length.value_or(field.spec.shape[0]) != field.spec.shape[0])
      throw Failure{{number}};
    length = field.spec.shape[0];
  }
  Items items(length.value());
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    for (const Array& field : element.fields)
      items[i].fields.push_back(
          field.spec.shape.empty() ? field : RowOf({field}, i)[0]);
  }
  return items;
}

void MovePiece(Items& from, int64_t count, Items& to) {
  for (int64_t i = 0; i < count; ++i, from.pop_front())
    to.push_back({from.front().fields, i == 0});
}

Element RowFrom(const Items& items, int64_t length,
                const PackOptions& options) {
  std::vector<Element> members;
  double segment = 0;
  double position = 0;
  for (int64_t i = 0; i < length; ++i) {
    const bool is_padding = i >= std::ssize(items);
    Arrays fields = items[is_padding ? 0 : i].fields;
    if (is_padding) {
      segment = position = 0;
      for (Array& field : fields) {
        std::ranges::fill(field.values,
                          field.spec.dtype == DType::kString
                              ? 0
                              : std::get<int64_t>(options.padding_value));
      }
    } else if (items[i].starts_piece) {
      ++segment;
      position = 0;
    }
    fields.push_back({{"segments", DType::kInt32}, {segment}});
    fields.push_back({{"positions", DType::kInt32}, {position++}});
    members.push_back({fields});
  }
  return Stack(members, 0);
}

struct ConcatenatingPass {
  MaybeElement operator()(Stage& input) {
    while (std::ssize(row) < length) {
      if (rest.empty()) {
        const MaybeElement element = input.Next();
        if (!element) break;
        rest = ItemsOf(*element, number);
      }
      MovePiece(rest, std::min(std::ssize(rest), length - std::ssize(row)),
                row);
    }
    const Items items = std::exchange(row, {});
    if (items.empty() || (options.drop_remainder && std::ssize(items) < length))
      return std::nullopt;
    return RowFrom(items, length, options);
  }

  int64_t length;
  PackOptions options;
  int number;
  Items rest = {};
  Items row = {};
};

struct FittingPass {
  MaybeElement operator()(Stage& input) {
    if (closed.empty()) {
      bins.resize(options.bins);
      while (Refill(input) && Fit()) {
      }
      std::erase_if(bins, [](const Items& bin) { return bin.empty(); });
      closed = std::exchange(bins, {});
    }
    if (closed.empty()) return std::nullopt;
    Element row = RowFrom(closed.front(), length, options);
    closed.pop_front();
    return row;
  }

  bool Refill(Stage& input) {
    while (rest.empty()) {
      const MaybeElement element = input.Next();
      if (!element) return false;
      Items items = ItemsOf(*element, number);
      if (std::ssize(items) > length) {
        if (options.overlong == Overlong::kError) throw Failure{{number}};
        if (options.overlong == Overlong::kTruncate) items.resize(length);
        if (options.overlong == Overlong::kDrop) items.clear();
      }
      rest = items;
    }
    return true;
  }

  bool Fit() {
    const int64_t count = std::min(std::ssize(rest), length);
    Items* chosen = nullptr;
    for (Items& bin : bins) {
      if (std::ssize(bin) + count > length) continue;
      if (chosen == nullptr || (options.method == PackMethod::kBestFit &&
                                bin.size() > chosen->size()))
        chosen = &bin;
    }
    if (chosen != nullptr) MovePiece(rest, count, *chosen);
    return chosen != nullptr;
  }

  int64_t length;
  PackOptions options;
  int number;
  Items rest = {};
  std::deque<Items> bins = {};
  std::deque<Items> closed = {};
};

class Blended final : public Stage {
 public:
  Blended(std::vector<StagePtr> inputs, BlendOptions options)
      : inputs_(std::move(inputs)), options_(std::move(options)) {}

  void Open() override {
    for (const StagePtr& input : inputs_) input->Open();
    has_ended_.assign(inputs_.size(), false);
    Reorder(std::vector<double>(inputs_.size()));
  }

  MaybeElement Next() override {
    if (const auto change = options_.schedule.find(given_);
        change != options_.schedule.end()) {
      options_.weights = change->second;
      options_.schedule.erase(change);
      Reorder(order_->Owed(turns_));
    }
    while (!order_->empty()) {
      const size_t input = order_->At(turns_).input;
      if (MaybeElement element = inputs_[input]->Next()) {
        ++turns_;
        ++given_;
        return element;
      }
      has_ended_[input] = true;
      Reorder(order_->Owed(turns_));
    }
    return std::nullopt;
  }

 private:
  std::vector<double> WithoutEnded(std::vector<double> weights) const {
    for (size_t i = 0; i < weights.size(); ++i) {
      if (has_ended_[i]) weights[i] = 0;
    }
    return weights;
  }

  void Reorder(std::vector<double> owed) {
    std::vector<double> weights = WithoutEnded(options_.weights);
    for (const auto& [after, later] : options_.schedule) {
      if (std::ranges::max(weights) == 0) weights = WithoutEnded(later);
    }
    order_ = std::make_unique<internal::BlendTree>(weights, std::move(owed));
    turns_ = 0;
  }

  const std::vector<StagePtr> inputs_;
  BlendOptions options_;
  std::vector<bool> has_ended_;
  std::unique_ptr<internal::BlendTree> order_;
  int64_t turns_ = 0;
  int64_t given_ = 0;
};

struct DynamicBatchingPass {
  MaybeElement operator()(Stage& input) {
    if (rows.empty()) {
      NextBatch(input);
      rows = NextBatch(input);
    }
    if (rows.empty()) return std::nullopt;
    Element first = rows.front();
    rows.pop_front();
    return first;
  }

  std::deque<Element> NextBatch(Stage& input) {
    std::deque<Element> batch;
    for (int64_t left = max_tokens; left > 0;) {
      if (!waiting) waiting = input.Next();
      if (!waiting) break;
      const int64_t cost =
          std::max<int64_t>(waiting->fields[field].spec.shape[0], 1);
      if (cost > left) break;
      left -= cost;
      batch.push_back(*std::exchange(waiting, std::nullopt));
    }
    return batch;
  }

  size_t field;
  int64_t max_tokens;
  MaybeElement waiting = std::nullopt;
  std::deque<Element> rows = {};
};

}  // namespace

StagePtr Pack(StagePtr input, int64_t length, const PackOptions& options,
              int number) {
  return Simple(std::move(input),
                options.method == PackMethod::kConcatenate
                    ? Pass(ConcatenatingPass{length, options, number})
                    : Pass(FittingPass{length, options, number}));
}

StagePtr Blend(std::vector<StagePtr> inputs, const BlendOptions& options) {
  return std::make_unique<Blended>(std::move(inputs), options);
}

StagePtr OddDynamicBatches(StagePtr input, size_t field, int64_t max_tokens) {
  return Simple(std::move(input), DynamicBatchingPass{field, max_tokens});
}

}  // namespace mirrorfeed::test::model
