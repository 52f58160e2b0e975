#include "bench/src/feed_contestant.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "bench/src/photographs.h"
#include "bench/src/recipe_tally.h"
#include "mirrorfeed/augmentation.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/strategy.h"

namespace mirrorfeed::bench {
namespace {

constexpr int64_t kSeed = 7;

Function AddOne(const std::string& stage) {
  if (stage == "built-in") return fn::Add(int64_t{1});
  if (stage == "value-lambda") {
    return Function::OnValue<int64_t>([](int64_t x) { return x + 1; },
                                      {.pure = true});
  }
  if (stage != "row-lambda" && stage != "ordered-row-lambda") {
    throw std::invalid_argument("unknown function " + stage);
  }
  return Function::OnElement(
      [](const ElementView& in, const ElementWriter& out) {
        *out["value"].data<int64_t>() = *in["value"].data<int64_t>() + 1;
        return absl::OkStatus();
      },
      {.pure = stage == "row-lambda"});
}

Dataset FullShuffle(const Dataset& data, const std::string& stage) {
  if (stage == "global_shuffle") return data.GlobalShuffle({.seed = kSeed});
  if (stage != "shuffle") {
    throw std::invalid_argument("unknown shuffle " + stage);
  }
  return data.Shuffle(data.cardinality(), {.seed = kSeed});
}

Dataset Records(const Workload& workload, const std::string& stage) {
  RecordOptions options;
  if (stage != "shuffle")
    options.index_folder = workload.files.parent_path() / ".indexes";
  const auto read = [options](const ElementView& file) {
    return TFRecord(*file["path"].data<std::string_view>(), options);
  };
  const Dataset shuffled =
      stage == "global_shuffle"
          ? FullShuffle(TFRecord(workload.files, options), stage)
          : ListFiles(workload.files)
                .Interleave(read, {.cycle_length = 4})
                .Shuffle(10'000, {.seed = kSeed});
  if (stage == "indexed-shuffle") ThrowIfError(BuildIndexes(shuffled).status());
  return shuffled
      .Map(fn::ParseExample({{"value", DType::kFloat32, {kRecordFloats}},
                             {"label", DType::kInt64}}))
      .Batch(workload.batch);
}

ImageDecoder ParseDecoder(const std::string& decoder) {
  if (decoder == "cpu") return ImageDecoder::kCpu;
  if (decoder == "gpu") return ImageDecoder::kGpu;
  throw std::invalid_argument("unknown decoder " + decoder);
}

Dataset Decoded(const Workload& workload, const Options& options) {
  return FullShuffle(ImageFolder(workload.files), options.stage)
      .Map(fn::DecodeImage({.decoder = ParseDecoder(options.decoder)}));
}

Function NormalizeChannels() {
  return fn::Normalize({kChannelMeans.begin(), kChannelMeans.end()},
                       {kChannelDeviations.begin(), kChannelDeviations.end()});
}

Dataset Images(const Workload& workload, const Options& options) {
  return Decoded(workload, options)
      .Map(fn::RandomResizedCrop({kCropSide, kCropSide}, {.seed = kSeed + 1}))
      .Map(fn::RandomFlip({.seed = kSeed + 2}))
      .Map(NormalizeChannels(), {.field = "image"})
      .Batch(workload.batch);
}

// bench/peers/mixing.py has the same figures.
Dataset ImagesRecipe(const Workload& workload, const Options& options) {
  constexpr double kMixUpAlpha = 0.8;
  constexpr double kCutMixAlpha = 1;
  const Dataset batches =
      Decoded(workload, options)
          .Map(fn::RandomResizedCrop(
              {kCropSide, kCropSide},
              {.seed = kSeed + 1, .interpolation = Interpolation::kBicubic}))
          .Map(fn::RandomFlip({.seed = kSeed + 2}))
          .Map(fn::RandAugment({.seed = kSeed + 3}))
          .Map(NormalizeChannels(), {.field = "image"})
          .Map(fn::RandomErasing(
              {.probability = 0.25, .random_values = true, .seed = kSeed + 4}))
          .Batch(workload.batch);
  return MixUpOrCutMix(batches, kRecipeClasses, kMixUpAlpha, kCutMixAlpha,
                       {.seed = kSeed + 5});
}

Dataset Pipeline(const Workload& workload, const Options& options) {
  const std::string& stage = options.stage;
  if (workload.has_recipe) return ImagesRecipe(workload, options);
  if (workload.kind == Workload::Kind::kImages)
    return Images(workload, options);
  if (workload.kind == Workload::Kind::kRecords)
    return Records(workload, stage);
  if (workload.kind == Workload::Kind::kTokens) {
    return FullShuffle(TokenWindows(workload.files, {.length = kWindowTokens,
                                                     .dtype = DType::kUInt16}),
                       stage)
        .Batch(workload.batch);
  }
  if (workload.kind == Workload::Kind::kCheapMap) {
    return Range(workload.rows).Map(AddOne(stage)).Batch(workload.batch);
  }
  if (workload.kind == Workload::Kind::kSmallImages) {
    const Dataset images = FromTensorSlices(
        {{"value", *workload.values}, {"label", *workload.labels}});
    return FullShuffle(images, stage)
        .Map(fn::Normalize({kPixelMean}, {kPixelDeviation}), {.field = "value"})
        .Batch(workload.batch);
  }
  const Dataset slices = FromTensorSlices({{"value", *workload.values}});
  return workload.kind == Workload::Kind::kSlicesBatched
             ? FullShuffle(slices.Batch(workload.batch), stage)
             : FullShuffle(slices, stage).Batch(workload.batch);
}

Path ParsePath(const std::string& path) {
  if (path == "host") return Path::kAuto;
  if (path == "staged") return Path::kStaged;
  if (path == "resident") return Path::kResident;
  throw std::invalid_argument("unknown path " + path);
}

int64_t AutoIfZero(int64_t setting) { return setting == 0 ? kAuto : setting; }

std::vector<std::byte> LowestBytes(const TensorView& labels) {
  std::vector<std::byte> bytes;
  for (int64_t at = 0; at < labels.byte_size(); at += DTypeSize(labels.dtype()))
    bytes.push_back(labels.bytes()[at]);
  return bytes;
}

class FeedContestant final : public Contestant {
 public:
  FeedContestant(const Workload& workload, const Options& options)
      : workload_(workload),
        options_(options),
        pause_(options.pause_microseconds),
        strategy_(StrategyOf(std::max<int64_t>(options.worker_index, 0))),
        feed_(Start(strategy_)),
        first_device_(options.hardware.Devices(options.devices)[0]) {}

  int64_t Next() override {
    step_.reset();
    step_ = feed_.Next().value();
    if (!step_) step_ = feed_.Next().value();  // An epoch has ended.
    return step_.value().global_rows();
  }

  void Consume() override {
    if (options_.uses_gpu() && options_.kernel_iterations > 0) {
      ThrowIfError(strategy_.Run(*step_, [this](Replica& replica) {
        const TensorView values = replica["value"];
        options_.hardware.train(values.bytes(), values.byte_size(),
                                options_.kernel_iterations, replica.stream());
      }));
    } else if (pause_.count() > 0) {
      // A trainer is busy between steps; sleeping would cool its core.
      const Clock::time_point end = Clock::now() + pause_;
      while (Clock::now() < end) continue;
    }
  }

  // The other workers run only here, through the epoch that is checked.
  void Inspect(const RowsVisitor& visit) override {
    Visit(*step_, strategy_, visit);
    if (options_.worker_index >= 0) return;
    for (int64_t worker = 1; worker < options_.workers; ++worker) {
      if (std::ssize(others_) < worker) {
        const MirroredStrategy strategy = StrategyOf(worker);
        others_.emplace_back(strategy, Start(strategy));
        ThrowIfError(others_.back().second.Reset(step_->epoch()));
      }
      auto& [strategy, feed] = others_[worker - 1];
      Visit(feed.Next().value().value(), strategy, visit);
    }
  }

  void Synchronize() override { ThrowIfError(strategy_.Synchronize()); }

  int64_t steps_per_epoch() const override {
    return workload_.steps_per_epoch();
  }
  int64_t steps_ahead() const override {
    return feed_.plan().slots * feed_.plan().steps_per_slot;
  }

  std::string settings() const override {
    const Plan& plan = feed_.plan();
    std::ostringstream text;
    for (const Plan::Stage& stage : plan.optimized) {
      text << stage.name << (&stage == &plan.optimized.back() ? "; " : " > ");
    }
    for (const Plan::Route& route : plan.routes) {
      text << route.field << " " << route.path << "; ";
    }
    text << plan.replicas.size() << " on "
         << absl::StrJoin(options_.devices, " ") << ", " << plan.threads
         << " threads, " << plan.slots << " slots of " << plan.steps_per_slot
         << " steps";
    if (plan.device_bytes > 0) {
      text << ", " << (plan.device_bytes >> 20) << " MiB on the device";
    }
    // Such as that the CPU decodes, though the GPU was asked to.
    for (const std::string& warning : plan.warnings) {
      text << "; WARNING: " << warning;
    }
    return text.str();
  }

  int64_t stated_bytes() const override {
    const Plan& plan = feed_.plan();
    return plan.host_bytes + plan.pinned_bytes + plan.stage_bytes;
  }

  double TakeSharedSeconds() override {
    return feed_.TakeProfile().shared_seconds;
  }

  const Plan& plan() const { return feed_.plan(); }

 private:
  MirroredStrategy StrategyOf(int64_t worker) const {
    return options_.hardware.Strategy({.replicas = options_.replicas,
                                       .devices = options_.devices,
                                       .threads = AutoIfZero(options_.threads),
                                       .workers = options_.workers,
                                       .worker_index = worker});
  }

  Feed Start(const MirroredStrategy& strategy) const {
    return strategy
        .Distribute(Pipeline(workload_, options_),
                    {.path = ParsePath(options_.path),
                     .slots = AutoIfZero(options_.slots),
                     .steps_per_slot = AutoIfZero(options_.steps_per_slot),
                     .auto_shard = AutoShardPolicy::kData})
        .value();
  }

  // From a GPU it is copied on the replica's stream, and so is what a kernel
  // would find there.
  TensorView Fetch(const Replica& replica, const MirroredStrategy& strategy,
                   const std::string& field) {
    TensorView view = replica[field];
    if (!options_.uses_gpu()) return view;
    internal::Buffer& pinned = pinned_[field];
    if (pinned.size() < view.byte_size())
      pinned = first_device_->AllocatePinned(view.byte_size()).value();
    ThrowIfError(replica.CopyTo(field, pinned.data(), pinned.size()));
    ThrowIfError(strategy.Synchronize());
    return {view.dtype(), view.shape(), pinned.data()};
  }

  void Visit(const Step& step, const MirroredStrategy& strategy,
             const RowsVisitor& visit) {
    using Kind = Workload::Kind;
    const bool has_targets = workload_.kind == Kind::kTokens;
    const bool has_images = workload_.kind == Kind::kImages;
    const bool has_labels =
        !has_targets && workload_.delivered_bytes() > workload_.row_bytes();
    const char* const field = has_images ? "image" : "value";
    for (int index = 0; index < step.replicas(); ++index) {
      const Replica replica = step.replica(index);
      const TensorView values =
          Fetch(replica, strategy, has_targets ? "inputs" : field);
      if (has_images &&
          (values.dtype() != DType::kFloat32 ||
           values.shape() != Shape{replica.rows(), kCropSide, kCropSide, 3})) {
        throw std::runtime_error("the images have the wrong type or shape");
      }
      if (values.byte_size() != replica.rows() * workload_.row_bytes()) {
        throw std::runtime_error("a replica's tensor has the wrong size");
      }
      if (workload_.has_recipe) {
        const TensorView soft = Fetch(replica, strategy, "label");
        if (soft.dtype() != DType::kFloat32 ||
            soft.shape() != Shape{replica.rows(), kRecipeClasses}) {
          throw std::runtime_error("the labels have the wrong type or shape");
        }
        visit({.count = replica.rows(),
               .values = values.bytes(),
               .soft_labels = soft.data<float>()});
        continue;
      }
      std::vector<std::byte> labels;
      if (has_labels) labels = LowestBytes(Fetch(replica, strategy, "label"));
      visit({replica.rows(), values.bytes(),
             labels.empty() ? nullptr : labels.data(),
             has_targets ? Fetch(replica, strategy, "targets").bytes()
                         : nullptr});
    }
  }

  const Workload& workload_;
  const Options options_;
  std::chrono::microseconds pause_;
  MirroredStrategy strategy_;
  Feed feed_;
  std::optional<Step> step_;
  std::vector<std::pair<MirroredStrategy, Feed>> others_;
  const internal::DevicePtr first_device_;
  // By field, for reading steps back.
  std::map<std::string, internal::Buffer> pinned_;
};

}  // namespace

std::unique_ptr<Contestant> MakeFeedContestant(const Workload& workload,
                                               const Options& options) {
  return std::make_unique<FeedContestant>(workload, options);
}

std::vector<Options> SettingsAroundAuto(const Workload& workload,
                                        const Options& options) {
  constexpr int64_t kLargestRing = int64_t{1} << 30;
  constexpr int64_t kMaxSteps = 256;
  const Plan plan = FeedContestant(workload, options).plan();
  const int64_t step_bytes = workload.batch * workload.row_bytes();
  const int64_t auto_steps = plan.steps_per_slot;

  std::vector<Options> settings;
  const auto add = [&](int64_t threads, int64_t slots, int64_t steps) {
    Options& added = settings.emplace_back(options);
    added.threads = threads;
    added.slots = slots;
    added.steps_per_slot = steps;
  };
  for (const int64_t slots :
       std::set<int64_t>{2, plan.slots, 2 * plan.slots, 4 * plan.slots}) {
    for (const int64_t steps :
         std::set<int64_t>{CeilDivide(auto_steps, 4), auto_steps,
                           std::min(4 * auto_steps, kMaxSteps)}) {
      const bool is_auto = slots == plan.slots && steps == auto_steps;
      if (is_auto || slots * steps * step_bytes <= kLargestRing) {
        add(plan.threads, slots, steps);
      }
    }
  }
  if (plan.threads > 1) add(plan.threads / 2, 0, 0);
  add(plan.threads + 1, 0, 0);
  return settings;
}

}  // namespace mirrorfeed::bench
