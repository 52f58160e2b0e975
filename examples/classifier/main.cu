// Trains a classifier on Fashion-MNIST, on the replicas that train.yaml asks
// for.
//
//   classifier examples/classifier/train.yaml examples/classifier/test.yaml

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "examples/classifier/network.h"
#include "mirrorfeed/mirrorfeed.h"

namespace {

constexpr int kEpochs = 4;
constexpr double kFirstRate = 0.15;
constexpr int kStepsPerReport = 100;

// Sums the scores of steps where they are, so that no step waits for the host.
class Tally {
 public:
  explicit Tally(const mf::MirroredStrategy& strategy)
      : sums_(mf::MirroredVariable::Create(
                  strategy,
                  mf::Tensor::Own(std::vector<float>(kScores), {kScores}))
                  .value()) {}

  absl::Status Add(const mf::PerReplica& scores, int64_t count) {
    count_ += count;
    return sums_.Add(1, scores);
  }

  // The means since the last call.
  absl::StatusOr<std::string> Take() {
    MF_ASSIGN_OR_RETURN(const mf::Tensor sums, sums_.Read());
    MF_RETURN_IF_ERROR(sums_.Add(-1, sums_.copies()));
    const double count = std::exchange(count_, 0);
    return absl::StrFormat("loss %.5f, accuracy %.2f%%",
                           sums.data<float>()[0] / count,
                           100 * sums.data<float>()[1] / count);
  }

 private:
  mf::MirroredVariable sums_;
  int64_t count_ = 0;
};

// The network's buffers are sized by this.
absl::StatusOr<int64_t> MostRows(const mf::Feed& feed) {
  const mf::Plan& plan = feed.plan();
  const mf::ElementSpec& element = plan.optimized.back().element;
  const auto image = std::ranges::find(element, "image", &mf::FieldSpec::name);
  if (plan.replicas[0].rows && image != element.end() &&
      image->shape.Row().value_count() == kPixels)
    return std::max<int64_t>(*plan.replicas[0].rows, 1);
  return absl::InvalidArgumentError(
      "the data must be batches with a field 'image' of 28 x 28");
}

absl::Status Train(const char* training_file, const char* test_file) {
  MF_ASSIGN_OR_RETURN(const auto training, mf::LoadPipelineFile(training_file));
  MF_ASSIGN_OR_RETURN(const auto test, mf::LoadPipelineFile(test_file));
  MF_ASSIGN_OR_RETURN(const auto strategy,
                      mf::MirroredStrategy::Create(training.strategy));
  MF_ASSIGN_OR_RETURN(mf::Feed training_feed,
                      strategy.Distribute(training.data, training.feed));
  MF_ASSIGN_OR_RETURN(mf::Feed test_feed,
                      strategy.Distribute(test.data, test.feed));
  MF_ASSIGN_OR_RETURN(const int64_t training_rows, MostRows(training_feed));
  MF_ASSIGN_OR_RETURN(const int64_t test_rows, MostRows(test_feed));
  Network network(strategy, std::max(training_rows, test_rows));
  Tally tally(strategy);
  std::ostream log(strategy.worker_index() == 0 ? std::cout.rdbuf() : nullptr);

  int64_t steps = 0;
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    for (const mf::Step& step : training_feed) {
      MF_RETURN_IF_ERROR(network.Train(step, kFirstRate / (1 << epoch)));
      MF_RETURN_IF_ERROR(tally.Add(network.scores(), 1));
      if (++steps % kStepsPerReport != 0) continue;
      MF_ASSIGN_OR_RETURN(const std::string means, tally.Take());
      log << "step " << steps << ": " << means << std::endl;
    }
    MF_RETURN_IF_ERROR(training_feed.status());
  }

  MF_RETURN_IF_ERROR(tally.Take().status());
  for (const mf::Step& step : test_feed) {
    MF_RETURN_IF_ERROR(network.Test(step));
    MF_RETURN_IF_ERROR(tally.Add(network.scores(), step.global_rows()));
  }
  MF_RETURN_IF_ERROR(test_feed.status());
  MF_ASSIGN_OR_RETURN(const std::string means, tally.Take());
  MF_RETURN_IF_ERROR(network.CheckIdentical());
  log << "test: " << means << "\nthe weights are identical on all "
      << strategy.workers() * strategy.replicas() << " replicas\n";
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: classifier TRAINING_FILE TEST_FILE\n";
    return 2;
  }
  const absl::Status status = Train(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
} catch (const absl::BadStatusOrAccess& error) {
  std::cerr << error.status() << '\n';
  return 1;
}
