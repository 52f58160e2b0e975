#include "tests/strategy/trainer.h"

#include <algorithm>
#include <utility>

#include "base/interface/access.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::test {

Ids SeenShare::values() const {
  Ids values(bytes.size() / sizeof(int64_t));
  std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(values.data()));
  return values;
}

std::vector<std::vector<Ids>> SharesOf(const SeenSteps& steps) {
  std::vector<std::vector<Ids>> all;
  for (const SeenStep& step : steps) {
    std::vector<Ids>& shares = all.emplace_back();
    for (const SeenShare& share : step.shares) shares.push_back(share.values());
  }
  return all;
}

std::vector<Ids> BatchesOf(const SeenSteps& steps) {
  std::vector<Ids> batches;
  for (const SeenStep& step : steps) {
    Ids& batch = batches.emplace_back();
    for (const SeenShare& share : step.shares) {
      const Ids values = share.values();
      batch.insert(batch.end(), values.begin(), values.begin() + share.rows);
    }
  }
  return batches;
}

Ids ValuesOf(const SeenSteps& steps) {
  Ids values;
  for (const Ids& batch : BatchesOf(steps)) {
    values.insert(values.end(), batch.begin(), batch.end());
  }
  return values;
}

std::string BytesOf(const SeenSteps& steps) {
  std::string bytes;
  for (const SeenStep& step : steps) {
    for (const SeenShare& share : step.shares) bytes += share.bytes;
  }
  return bytes;
}

Trainer::Trainer(std::shared_ptr<internal::StrategyState> state,
                 int64_t capacity)
    : state_(std::move(state)),
      strategy_(internal::Access::Make<MirroredStrategy>(state_)) {
  for (const internal::StrategyState::DeviceGroup& group : state_->groups) {
    logs_.push_back({group.device->Allocate(capacity).value()});
  }
}

Trainer::~Trainer() { strategy_.Synchronize().IgnoreError(); }

absl::Status Trainer::Take(const Step& step, const std::string& field) {
  SeenStep& seen = steps_.emplace_back();
  seen.epoch = step.epoch();
  seen.index = step.index();
  return strategy_.Run(step, [&](Replica& replica) {
    Log& log = logs_[state_->replica_cores[replica.index()].group];
    const TensorView view = replica[field];
    if (reinterpret_cast<uintptr_t>(view.bytes()) % 256 != 0) {
      return absl::InternalError("the tensor is not aligned to 256 bytes");
    }
    MF_RETURN_IF_ERROR(replica.CopyTo(field, log.memory.data() + log.used,
                                      log.memory.size() - log.used));
    log.used += view.byte_size();
    seen.shares.push_back({replica.rows(), replica.global_rows(), view.dtype(),
                           view.shape(), std::string(view.byte_size(), '\0')});
    return absl::OkStatus();
  });
}

absl::Status Trainer::TakeEpoch(Feed& feed, const std::string& field) {
  for (const Step& step : feed) MF_RETURN_IF_ERROR(Take(step, field));
  return feed.status();
}

absl::StatusOr<SeenSteps> Trainer::Finish() {
  MF_RETURN_IF_ERROR(strategy_.Synchronize());
  std::vector<std::string> logged;
  for (size_t group = 0; group < logs_.size(); ++group) {
    const int64_t used = std::exchange(logs_[group].used, 0);
    MF_RETURN_IF_ERROR(state_->groups[group].device->ReadBack(
        logged.emplace_back(used, '\0').data(), logs_[group].memory.data(),
        used));
  }
  std::vector<size_t> read(logs_.size());
  for (SeenStep& step : steps_) {
    for (size_t replica = 0; replica < step.shares.size(); ++replica) {
      const size_t group = state_->replica_cores[replica].group;
      std::string& bytes = step.shares[replica].bytes;
      read[group] +=
          logged[group].copy(bytes.data(), bytes.size(), read[group]);
    }
  }
  return std::exchange(steps_, {});
}

absl::StatusOr<SeenSteps> Trainer::Epoch(Feed& feed, const std::string& field) {
  MF_RETURN_IF_ERROR(TakeEpoch(feed, field));
  return Finish();
}

absl::StatusOr<SeenSteps> Trainer::Epoch(const Dataset& data,
                                         const FeedOptions& options,
                                         const std::string& field) {
  MF_ASSIGN_OR_RETURN(Feed feed, strategy_.Distribute(data, options));
  return Epoch(feed, field);
}

}  // namespace mirrorfeed::test
