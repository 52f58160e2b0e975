// Random pipelines against the naive model.

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/graph/sequencer.h"
#include "runtime/interface/tables/failed_table.h"
#include "tests/runtime/random_pipeline.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::Concat;

constexpr int kEpochs = 3;
constexpr int kMaxEvents = 40;

// A step, the end of an epoch if it has no fields, or an error.
struct Event {
  Arrays fields;
  absl::Status error;
  // In the model, the stages that may report an error here.
  std::vector<int> failing;

  bool is_step() const { return !fields.empty(); }
};
using Trace = std::vector<Event>;

std::string Describe(const Event& event) {
  if (!event.error.ok()) return event.error.ToString();
  if (!event.failing.empty()) {
    return Concat("stage ", event.failing[0], " fails");
  }
  return event.is_step() ? testing::PrintToString(event.fields) : "the end";
}

bool Matches(const Event& actual, const Event& expected) {
  if (expected.failing.empty()) {
    return actual.error.ok() && actual.fields == expected.fields;
  }
  return std::ranges::any_of(expected.failing, [&](int stage) {
    return Describe(actual).find(Concat("stage ", stage, ",")) !=
           std::string::npos;
  });
}

// The first events of a run.
Trace RunModel(const Pipeline& pipeline, const FeedOptions& options) {
  const std::optional<int64_t> steps_per_epoch = options.steps_per_epoch;
  model::StagePtr last = pipeline.BuildModel();
  if (options.remainder == Remainder::kDrop) {
    last = model::DropShort(std::move(last), *pipeline.batch_size);
  }
  if (steps_per_epoch) last = model::Repeat(std::move(last), -1);
  // An endless repeat has no second epoch, even if it turns out to be empty.
  const bool is_endless =
      !steps_per_epoch && pipeline.Build().cardinality() == kInfinite;
  Trace trace;
  try {
    for (int epoch = 0; epoch < (is_endless ? 1 : kEpochs); ++epoch) {
      if (epoch == 0 || !steps_per_epoch) last->Open();
      for (int64_t step = 0; step != steps_per_epoch; ++step) {
        if (trace.size() >= kMaxEvents) return trace;
        const std::optional<model::Element> element = last->Next();
        if (!element) break;
        model::Receive(*element);
        trace.push_back({element->fields});
      }
      trace.emplace_back();
    }
  } catch (const model::Failure& failure) {
    trace.push_back({.failing = failure.stages});
  } catch (const model::TooLong&) {
    return trace;
  }
  return trace;
}

// One way to run a pipeline for real.
class Runner {
 public:
  using Place = std::function<absl::Status(Runner&)>;

  virtual ~Runner() = default;
  virtual Event Next() = 0;
  // Takes another runner of this kind to just after the last step.
  virtual Place Mark() const = 0;
  virtual absl::Status Reset(int64_t epoch) = 0;
};

class SequencerRunner final : public Runner {
 public:
  SequencerRunner(const Dataset& data, std::optional<int64_t> steps_per_epoch,
                  Dice& dice)
      : dice_(dice),
        context_{.executor = &executor_,
                 .block_size = dice.Pick({1, 3, 7, 65536})},
        max_steps_(dice.Pick({1, 3, 12})),
        sequencer_(*internal::Sequencer::Create(*data.node(), steps_per_epoch,
                                                context_)) {}

  Event Next() override {
    if (ahead_.empty()) ReadAhead();
    Event event = std::move(ahead_.front());
    ahead_.pop_front();
    checkpoint_ = checkpoint_.After(1);
    return event;
  }

  Place Mark() const override {
    return [checkpoint = checkpoint_](Runner& other) {
      return static_cast<SequencerRunner&>(other).Seek(checkpoint);
    };
  }

  absl::Status Reset(int64_t epoch) override { return Seek({.epoch = epoch}); }

 private:
  absl::Status Seek(const internal::Checkpoint& checkpoint) {
    ahead_.clear();
    MF_RETURN_IF_ERROR(sequencer_->CheckReachable(checkpoint));
    return sequencer_->Seek(checkpoint);
  }

  void ReadAhead() {
    internal::StepRange range;
    sequencer_->Next(dice_.Between(1, max_steps_), range);
    checkpoint_ = range.start;
    const internal::Block evaluated =
        Evaluate(range.elements, internal::AllFields, {}, context_).value();
    for (int64_t i = 0; i < evaluated.size(); ++i) {
      const auto [segment, offset] = evaluated.Locate(i);
      ahead_.push_back(Read(*segment->table, segment->rows.Slice(offset, 1)));
    }
    if (range.ends_epoch || !range.error.ok()) {
      ahead_.push_back({.error = range.error});
    }
  }

  static Event Read(const internal::Table& table,
                    const internal::RowOrder& row) {
    Event event = {.error = FailureOf(table)};
    if (!event.error.ok()) return event;
    for (const auto& [name, dtype, shape] : table.layout().spec()) {
      event.fields.push_back(
          ToArray(name, {dtype, shape, table.Peek(event.fields.size(), row)}));
    }
    return event;
  }

  Dice& dice_;
  internal::Executor executor_{dice_.Pick({1, 3})};
  internal::RunContext context_;
  int64_t max_steps_;
  std::unique_ptr<internal::Sequencer> sequencer_;
  std::deque<Event> ahead_;
  internal::Checkpoint checkpoint_;
};

class FeedRunner final : public Runner {
 public:
  // `pad_for` is the batch size under Remainder::kPad, and otherwise 0.
  FeedRunner(Feed feed, bool whole_elements, int64_t pad_for)
      : feed_(std::move(feed)), whole_(whole_elements), pad_for_(pad_for) {}

  Event Next() override {
    const absl::StatusOr<std::optional<Step>> next = feed_.Next();
    if (!next.ok() || !*next) return {.error = next.status()};
    const Step& step = **next;
    position_ = step.position();
    Event event;
    for (const FieldSpec& field : feed_.plan().optimized.back().element) {
      event.fields.push_back(whole_ ? Read(step, 0, field.name)
                                    : Join(step, field.name));
    }
    return event;
  }

  Place Mark() const override {
    return [position = *position_](Runner& other) {
      return static_cast<FeedRunner&>(other).feed_.Seek(position);
    };
  }

  absl::Status Reset(int64_t epoch) override { return feed_.Reset(epoch); }

 private:
  static Array Read(const Step& step, int replica, const std::string& name) {
    return ToArray(name, step.replica(replica).Read(name).value());
  }

  // The global batch, from shares that must have the right sizes and padding.
  Array Join(const Step& step, const std::string& name) const {
    const int replicas = step.replicas();
    Array batch;
    for (int replica = 0; replica < replicas; ++replica) {
      const int64_t rows = step.global_rows() / replicas +
                           (replica < step.global_rows() % replicas ? 1 : 0);
      const int64_t padded =
          std::max(rows, (pad_for_ + replicas - 1) / replicas);
      const Array share = Read(step, replica, name);
      const Shape row = share.spec.shape.Row();
      if (step.replica(replica).rows() != rows ||
          share.spec.shape[0] != padded) {
        return {{Concat("a wrong share for replica ", replica)}};
      }
      const auto padding = share.values.begin() + rows * row.value_count();
      if (std::any_of(padding, share.values.end(), [&](double value) {
            return value != (has_padding_value_ ? *padding : 0);
          })) {
        return {{Concat("dirty padding for replica ", replica)}};
      }
      batch.spec = {name, share.spec.dtype, row.Stacked(step.global_rows())};
      batch.values.insert(batch.values.end(), share.values.begin(), padding);
    }
    return batch;
  }

  Feed feed_;
  bool has_padding_value_ =
      Concat(feed_.plan()).find(", padding ") != std::string::npos;
  bool whole_;
  int64_t pad_for_;
  std::optional<Position> position_;
};

absl::Status CheckEvents(Runner& runner, const Trace& trace, size_t first,
                         size_t count) {
  for (size_t i = first; i < std::min(first + count, trace.size()); ++i) {
    const Event actual = runner.Next();
    if (Matches(actual, trace[i])) continue;
    return internal::InvalidArgument("event ", i, " is\n", Describe(actual),
                                     "\nand not\n", Describe(trace[i]));
  }
  return absl::OkStatus();
}

// Runs `first` from the start. Then takes `second` to each step's position and
// each epoch's start, in any order, and follows it from there.
absl::Status CheckRunners(Runner& first, Runner& second, const Trace& trace,
                          Dice& dice) {
  std::vector<std::pair<size_t, Runner::Place>> places;
  int64_t epoch = 0;
  for (size_t i = 0; i < trace.size(); ++i) {
    if (i == 0 || !trace[i - 1].is_step()) {
      places.emplace_back(i, [to = epoch++](Runner& r) { return r.Reset(to); });
    }
    MF_RETURN_IF_ERROR(CheckEvents(first, trace, i, 1));
    if (trace[i].is_step()) places.emplace_back(i + 1, first.Mark());
  }
  for (; !places.empty(); places.pop_back()) {
    std::swap(places.back(), places[dice.Between(0, std::ssize(places) - 1)]);
    const auto& [next, go_to] = places.back();
    absl::Status status = go_to(second);
    if (status.ok()) {
      status = CheckEvents(second, trace, next, dice.OneIn(8) ? kMaxEvents : 2);
    }
    MF_RETURN_IF_ERROR(internal::Annotate(Concat("from event ", next), status));
  }
  return absl::OkStatus();
}

std::optional<int64_t> RandomStepsPerEpoch(Dice& dice) {
  return dice.OneIn(5) ? std::optional(dice.Between(1, 9)) : std::nullopt;
}

absl::Status CheckSequencer(const Pipeline& pipeline, Dice& dice) {
  const std::optional<int64_t> steps = RandomStepsPerEpoch(dice);
  SequencerRunner first(pipeline.Build(), steps, dice);
  SequencerRunner second(pipeline.Build(), steps, dice);
  return CheckRunners(first, second,
                      RunModel(pipeline, {.steps_per_epoch = steps}), dice);
}

std::unique_ptr<Runner> RandomFeed(const Pipeline& pipeline,
                                   FeedOptions options, Dice& dice) {
  const MirroredStrategy strategy =
      HostStrategy(options.whole_elements ? 1 : dice.Pick({1, 2, 3, 8}),
                   dice.Pick({1, 2, 5}));
  const Dataset data = pipeline.Build();
  options.steps_per_slot = dice.Pick<int64_t>({kAuto, 1, 2, 5});
  options.slots = dice.Pick<int64_t>({kAuto, 1, 2});
  // The other rewrites change the stages, so both feeds must have the same.
  for (const char* rewrite : {"map_vectorization", "device_offload"})
    options.optimize.switches[rewrite] = !dice.OneIn(3);
  options.path = dice.Pick({Path::kAuto, Path::kStaged, Path::kResident});
  if (!strategy.Explain(data, options).ok()) options.path = Path::kAuto;
  return std::make_unique<FeedRunner>(
      strategy.Distribute(data, options).value(), options.whole_elements,
      options.remainder == Remainder::kPad ? *pipeline.batch_size : 0);
}

absl::Status CheckFeed(const Pipeline& pipeline, Dice& dice) {
  FeedOptions options = {
      .steps_per_epoch = RandomStepsPerEpoch(dice),
      .whole_elements = !pipeline.has_rows() || dice.OneIn(8)};
  if (!options.whole_elements && pipeline.batch_size &&
      (*pipeline.Build().node())->properties().batch_size) {
    options.remainder =
        dice.Pick({Remainder::kKeep, Remainder::kDrop, Remainder::kPad});
  }
  for (const char* rewrite :
       {"noop_elimination", "field_pruning", "map_parallelization",
        "map_fusion", "inject_prefetch"})
    options.optimize.switches[rewrite] = !dice.OneIn(3);
  const Trace trace = RunModel(pipeline, options);
  // An endless run of short batches has no step, and may rightly be refused.
  if (trace.empty() ||
      (options.remainder == Remainder::kDrop && !trace[0].is_step() &&
       pipeline.Build().cardinality() == kInfinite)) {
    return absl::OkStatus();
  }
  const auto first = RandomFeed(pipeline, options, dice);
  return CheckRunners(*first, *RandomFeed(pipeline, options, dice), trace,
                      dice);
}

// What each replica of a worker gets in the first steps, or where they end.
std::vector<std::vector<Arrays>> SharesOf(const Pipeline& pipeline,
                                          const StrategyOptions& worker,
                                          const FeedOptions& options,
                                          int64_t steps) {
  Feed feed = MirroredStrategy::Create(worker)
                  .value()
                  .Distribute(pipeline.Build(), options)
                  .value();
  std::vector<std::vector<Arrays>> shares(worker.replicas);
  for (; steps > 0; --steps) {
    const std::optional<Step> step = feed.Next().value();
    for (int replica = 0; replica < worker.replicas; ++replica) {
      Arrays& fields = shares[replica].emplace_back();
      for (const FieldSpec& field : step ? pipeline.spec : ElementSpec())
        fields.push_back(ToArray(
            field.name, step->replica(replica).Read(field.name).value()));
    }
  }
  return shares;
}

absl::Status CheckWorkers(const Pipeline& pipeline, Dice& dice) {
  Trace trace = RunModel(pipeline, {});
  if (!trace.empty() && !trace.back().failing.empty()) trace.pop_back();
  if (!pipeline.has_rows()) return absl::OkStatus();
  const int64_t workers = dice.Between(2, 9);
  const int64_t index = dice.Between(0, workers - 1);
  const FeedOptions options = {.path = dice.Pick({Path::kAuto, Path::kStaged}),
                               .auto_shard = AutoShardPolicy::kData};
  const auto all = SharesOf(pipeline, {2 * workers, {"host"}, 1}, options,
                            std::ssize(trace));
  const auto own = SharesOf(pipeline,
                            {.replicas = 2,
                             .devices = {"host"},
                             .threads = 2,
                             .workers = workers,
                             .worker_index = index},
                            options, std::ssize(trace));
  return own[0] == all[2 * index] && own[1] == all[2 * index + 1]
             ? absl::OkStatus()
             : internal::InvalidArgument("worker ", index, " of ", workers,
                                         " has other rows");
}

bool Fits(const Array& field, const FieldSpec& spec, const FieldSpec& largest) {
  const Shape& shape = field.spec.shape;
  return field.spec.name == spec.name && field.spec.dtype == spec.dtype &&
         std::ranges::equal(shape, largest.shape, std::less_equal()) &&
         std::ranges::equal(shape, spec.shape, [](int64_t dim, int64_t said) {
           return dim == said || said == kUnknownDim;
         });
}

absl::Status CheckProperties(const Pipeline& pipeline, Dice& /*dice*/) {
  const internal::Properties said = (*pipeline.Build().node())->properties();
  ElementSpec largest = said.largest.value_or(said.spec);
  for (FieldSpec& field : largest)
    std::ranges::replace(field.shape, kUnknownDim, internal::kUnbounded);
  int64_t steps = 0;
  for (const Event& event : RunModel(pipeline, {})) {
    if (!event.failing.empty()) break;
    if (event.is_step() && steps++ == said.cardinality) {
      return absl::InternalError("more elements than the cardinality");
    }
    if (!event.is_step() && std::exchange(steps, 0) != said.cardinality &&
        said.cardinality != kUnknownCardinality && !pipeline.may_end_early) {
      return absl::InternalError("fewer elements than the cardinality");
    }
    for (size_t f = 0; f < event.fields.size(); ++f) {
      if (Fits(event.fields[f], said.spec.at(f), largest.at(f))) continue;
      return internal::InvalidArgument("unforeseen: ", event.fields[f].spec);
    }
  }
  return absl::OkStatus();
}

TEST(RandomPipelines, HaveTheSpecAndCardinalityThatTheyClaim) {
  CheckSeeds(CheckProperties, 0, 500);
}

TEST(RandomPipelines, MatchTheModelAtAnyBlockSizeAndFromAnyPlace) {
  CheckSeeds(CheckSequencer, 1'000'000, 1000);
}

TEST(RandomPipelines, MatchTheModelInAnyFeedAndFromAnyPlace) {
  CheckSeeds(CheckFeed, 2'000'000, 300);
}

TEST(RandomPipelines, GiveAWorkerTheRowsOfItsReplicas) {
  CheckSeeds(CheckWorkers, 3'000'000, 150);
}

}  // namespace
}  // namespace mirrorfeed::test
