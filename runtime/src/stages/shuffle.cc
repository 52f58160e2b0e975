#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/stages/shuffle_window.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The random words of a pass, exactly as tf.data derives them.
PhiloxStream WordsOfPass(const Shuffling& shuffling, int64_t pass) {
  constexpr int64_t kModulus = (int64_t{1} << 31) - 1;
  constexpr uint64_t kDefaultGlobalSeed = 87654321;
  const uint64_t seed =
      (shuffling.seed.value() % kModulus + kModulus) % kModulus;
  const PhiloxStream master = {.key = kDefaultGlobalSeed, .stream = seed};
  if (!shuffling.reshuffle) return master;
  std::array<uint32_t, 2> pair;
  master.Generate(2 * pass, pair);
  return {.key = pair[0], .stream = pair[1]};
}

int64_t ExpectedSize(int64_t buffer_size, int64_t cardinality) {
  if (cardinality == kInfinite) return buffer_size;
  return IsCount(cardinality) ? std::min(buffer_size, cardinality) : 0;
}

// Its saved state holds no references. It records where its input is once for
// each length of the buffer, and a restore replays from the last snapshot
// before the oldest element that the window held.
class ShuffleCursor final : public ChainedCursor {
 public:
  ShuffleCursor(const Node& node, RunContext& context, int64_t buffer_size,
                const Shuffling& shuffling)
      : ChainedCursor(node, context),
        shuffling_(shuffling),

        snapshot_interval_(std::max(
            buffer_size,
            input_properties().random_access ? context.block_size : 1)),
        window_(buffer_size,
                ExpectedSize(buffer_size, input_properties().cardinality),
                *context.memory) {
    Track({{&openings_, kMaxOpenings}, {&input_is_open_, 1}});
  }

  void Open() override {
    ++openings_;
    input_is_open_ = 0;
    StartAt(0);
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    if (count == 0) return {};
    OpenInput();
    const int64_t start = delivered_;
    absl::Status status =
        out == nullptr && EndsWithin(count) ? SkipRest() : DrawUpTo(count, out);
    if (!status.ok()) ++errors_;
    return {delivered_ - start, std::move(status)};
  }

  absl::Status Drain() override {
    OpenInput();
    return input().Drain();
  }

  void Save(State& state) const override {
    SaveCounters(state);
    const auto write = [&](const ShuffleSnapshot& snapshot) {
      state.Write(snapshot.input);
      state.Write(snapshot.held);
      state.Write(snapshot.events.count - snapshot.events.errors);
      events().Since(snapshot.events).Write(state);
    };
    if (window_.size() > 0) {
      write(window_.OldestSnapshot());
    } else {
      write(Now());
    }
  }

  absl::Status Restore(StateReader& state) override {
    RestoreCounters(state);
    MF_RETURN_IF_ERROR(RestoreSnapshot(input(), state));
    const int64_t held = state.ReadCount(window_.limit());
    const int64_t cardinality = input_properties().cardinality;
    StartAt(state.ReadCount(input_properties().random_access ? cardinality
                                                             : kMaxSavedCount));
    const Events events = Events::Read(state);
    MF_RETURN_IF_ERROR(state.status());
    MF_RETURN_IF_ERROR(window_.PushPlaceholders(held));
    MF_RETURN_IF_ERROR(Replay(*this, events, context()));
    return window_.has_placeholders()
               ? state.Fail(
                     "a shuffle would hold elements from before its snapshot")
               : absl::OkStatus();
  }

 private:
  void StartAt(int64_t delivered) {
    window_.Clear();
    delivered_ = delivered;
    input_ended_ = false;
    taken_since_snapshot_ = snapshot_interval_;
  }

  // tf.data opens the input only when the first element is asked for.
  void OpenInput() {
    if (std::exchange(input_is_open_, 1) == 0) input().Open();
  }

  int64_t bytes_each() const {
    return bytes_taken_ / std::max<int64_t>(taken_, 1);
  }

  // Each block becomes one of the window's sources, and each source costs time
  // in every later block. So small records come in larger blocks.
  int64_t BlockSize() const {
    constexpr int64_t kBlockBytes = int64_t{1} << 20;
    const int64_t usual = context().MaxBlockSize(input_properties());
    if (bytes_each() == 0 || context().memory->room() < 64 * kBlockBytes)
      return usual;
    return std::clamp(std::min(kBlockBytes / bytes_each(), window_.limit() / 2),
                      usual, context().block_size);
  }

  Events events() const { return {delivered_ + errors_, errors_}; }

  ShuffleSnapshot Now() const {
    return {TakeSnapshot(input()), window_.size(), events()};
  }

  bool EndsWithin(int64_t count) const {
    const Properties& input = input_properties();
    return input.random_access && count > input.cardinality - delivered_;
  }

  // Nobody will see the order, so there is nothing to draw.
  absl::Status SkipRest() {
    window_.Clear();
    delivered_ = input_properties().cardinality;
    return input().Advance(kUnbounded, nullptr).status;
  }

  absl::Status DrawUpTo(int64_t count, Block* out) {
    const PhiloxStream words = WordsOfPass(shuffling_, openings_ - 1);
    while (count > 0) {
      MF_RETURN_IF_ERROR(TopUp());
      if (window_.size() == 0) break;
      // Each draw but the first follows the arrival of one more element.
      int64_t draws = std::min(count, BlockSize());
      Block arrivals;
      const absl::Status status = Take(draws - 1, arrivals);
      draws =
          std::min(draws, arrivals.size() + (status.ok() ? window_.size() : 1));

      std::optional<Picker> picker;
      if (out != nullptr) picker.emplace(*out, draws);
      MF_RETURN_IF_ERROR(Annotate(
          node().label(), window_.Draw(draws, words, delivered_, arrivals,
                                       picker ? &*picker : nullptr)));
      if (picker) picker->Flush();
      delivered_ += draws;
      count -= draws;
      if (input_properties().holds_bytes && !arrivals_are_unread_)
        MF_RETURN_IF_ERROR(
            Annotate(node().label(),
                     window_.CompactIfDue(bytes_each(), *context().executor)));
      MF_RETURN_IF_ERROR(status);
    }
    return absl::OkStatus();
  }

  absl::Status TopUp() {
    MF_RETURN_IF_ERROR(context().CheckStop());
    while (window_.room() > 0 && !input_ended_) {
      Block arrivals;
      const absl::Status status =
          Take(std::min(window_.room(), BlockSize()), arrivals);
      MF_RETURN_IF_ERROR(Annotate(node().label(), window_.Push(arrivals)));
      MF_RETURN_IF_ERROR(status);
      MF_RETURN_IF_ERROR(context().CheckStop());
    }
    return absl::OkStatus();
  }

  absl::Status Take(int64_t count, Block& arrivals) {
    if (count == 0 || input_ended_) return absl::OkStatus();
    if (taken_since_snapshot_ >= snapshot_interval_) {
      window_.SetSnapshot(Now());
      taken_since_snapshot_ = 0;
    }
    const int64_t bytes_before = context().bytes_made;
    const int64_t unread_before = context().bytes_unread;
    AdvanceResult progress = input().Advance(count, &arrivals);
    const int64_t bytes = context().bytes_made - bytes_before;
    arrivals_are_unread_ =
        context().bytes_unread - unread_before > bytes / 8 * 7;
    bytes_taken_ += bytes;
    taken_ += progress.count;
    taken_since_snapshot_ += progress.count;
    input_ended_ = progress.count < count && progress.status.ok();
    return std::move(progress.status);
  }

  const Shuffling& shuffling_;

  const int64_t snapshot_interval_;
  ShuffleWindow window_;
  int64_t openings_ = 0;
  int64_t input_is_open_ = 0;
  int64_t delivered_ = 0;
  int64_t errors_ = 0;
  int64_t taken_since_snapshot_ = 0;
  // Over all passes.
  int64_t taken_ = 0;
  int64_t bytes_taken_ = 0;
  // Then compacting would free nothing.
  bool arrivals_are_unread_ = false;
  bool input_ended_ = false;
};

class ShuffleStage final : public Stage {
 public:
  ShuffleStage(int64_t buffer_size, const ShuffleOptions& options)
      : buffer_size_(buffer_size), shuffling_(options) {}

  std::string name() const override { return "Shuffle"; }
  std::string arguments() const override {
    return Concat(buffer_size_, ", ", shuffling_);
  }

  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<ShuffleStage>(*this);
    stage->shuffling_.seed = Seed::Drawn(seed);
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return shuffling_.seed.if_drawn();
  }

  StageId id() const override {
    StageId id = {"Shuffle", {{"buffer_size", buffer_size_}}};
    shuffling_.AddArguments(id);
    return id;
  }
  StageKind kind() const override { return StageKind::kShuffle; }
  Keeps keeps() const override { return {.provenance = true}; }

  Traits traits(const Node& node) const override {
    const int64_t count = node.properties().cardinality;
    return {
        .passes_fields = true,
        .shuffle_window = buffer_size_,
        .shuffling = shuffling_,
        .evaluates = Evaluates::kNothing,
        .memory = count == kUnknownCardinality
                      ? -1
                      : SaturatingMultiply(ExpectedSize(buffer_size_, count),
                                           sizeof(int64_t))};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (buffer_size_ < 1) {
      return InvalidArgument("buffer_size must be at least 1");
    }
    Properties properties = inputs[0]->properties();
    properties.random_access = false;
    properties.remembers_passes |= shuffling_.reshuffle;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<ShuffleCursor>(node, context, buffer_size_,
                                           shuffling_);
  }

 private:
  int64_t buffer_size_;
  Shuffling shuffling_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Shuffle(int64_t buffer_size, ShuffleOptions options) const {
  return AppendStage(
      *this, std::make_shared<internal::ShuffleStage>(buffer_size, options));
}

}  // namespace mirrorfeed
