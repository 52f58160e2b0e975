// Feeds Fashion-MNIST, shuffled and normalised, to four replicas. It reads the
// first epochs back to check them against the files, and times the later ones.
//
//   fashion_mnist /usr/share/datasets/fashion-mnist

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <iostream>
#include <vector>

#include "absl/strings/str_format.h"
#include "mirrorfeed/mirrorfeed.h"

namespace {

namespace mf = mirrorfeed;

constexpr float kMean = 72.94F;
constexpr float kDeviation = 90.02F;
constexpr int kCheckedEpochs = 3;
constexpr int kTimedEpochs = 100;

struct Images {
  mf::Tensor pixels;
  mf::Tensor labels;

  int64_t count() const { return pixels.shape()[0]; }
};

// Counts an arrival for each of the replica's rows, if it is what it says.
absl::Status CheckShare(const mf::Replica& replica, const Images& source,
                        std::vector<int>& arrivals) {
  MF_ASSIGN_OR_RETURN(const mf::Tensor ids, replica.Read("id"));
  MF_ASSIGN_OR_RETURN(const mf::Tensor images, replica.Read("image"));
  MF_ASSIGN_OR_RETURN(const mf::Tensor labels, replica.Read("label"));
  const int64_t size = source.pixels.shape().Row().value_count();
  const auto normalize = [](uint8_t x) { return (x - kMean) / kDeviation; };
  for (int64_t row = 0; row < replica.rows(); ++row) {
    const int32_t id = ids.data<int32_t>()[row];
    if (id < 0 || id >= source.count() ||
        labels.data<uint8_t>()[row] != source.labels.data<uint8_t>()[id] ||
        !std::ranges::equal(
            images.values<float>().subspan(row * size, size),
            source.pixels.values<uint8_t>().subspan(id * size, size), {}, {},
            normalize)) {
      return absl::DataLossError(absl::StrFormat("image %d is wrong", id));
    }
    ++arrivals[id];
  }
  return absl::OkStatus();
}

absl::Status CheckEpoch(const mf::MirroredStrategy& strategy, mf::Feed& feed,
                        const Images& source) {
  const int64_t epoch = feed.epoch();
  std::vector<int> arrivals(source.count());
  int32_t first_id = 0;
  for (const mf::Step& step : feed) {
    MF_RETURN_IF_ERROR(strategy.Run(step, [&](const mf::Replica& replica) {
      return CheckShare(replica, source, arrivals);
    }));
    if (step.index() > 0) continue;
    MF_ASSIGN_OR_RETURN(const mf::Tensor ids, step.replica(0).Read("id"));
    first_id = *ids.data<int32_t>();
  }
  MF_RETURN_IF_ERROR(feed.status());
  const int64_t once = std::ranges::count(arrivals, 1);
  std::cout << "epoch " << epoch << ": " << once << " of " << source.count()
            << " images arrived exactly once and intact, starting with image "
            << first_id << '\n';
  return once == source.count()
             ? absl::OkStatus()
             : absl::DataLossError("images were lost or repeated");
}

absl::Status TimeEpochs(const mf::MirroredStrategy& strategy, mf::Feed& feed) {
  const auto start = std::chrono::steady_clock::now();
  int64_t rows = 0;
  for (int epoch = 0; epoch < kTimedEpochs; ++epoch) {
    for (const mf::Step& step : feed) rows += step.global_rows();
    MF_RETURN_IF_ERROR(feed.status());
  }
  MF_RETURN_IF_ERROR(strategy.Synchronize());
  const std::chrono::duration<double> took =
      std::chrono::steady_clock::now() - start;
  std::cout << absl::StrFormat(
      "%d more epochs, not read back: %.1fM images/s\n", kTimedEpochs,
      rows / took.count() / 1e6);
  return absl::OkStatus();
}

absl::Status Demonstrate(const std::filesystem::path& folder) {
  MF_ASSIGN_OR_RETURN(const mf::Tensor pixels,
                      mf::ReadIdx(folder / "train-images-idx3-ubyte.gz"));
  MF_ASSIGN_OR_RETURN(const mf::Tensor labels,
                      mf::ReadIdx(folder / "train-labels-idx1-ubyte.gz"));
  const Images source = {pixels, labels};
  MF_ASSIGN_OR_RETURN(const mf::Tensor ids,
                      mf::Tensor::Iota(mf::DType::kInt32, {source.count()}));
  const mf::Dataset data =
      mf::FromTensorSlices({{"image", pixels}, {"label", labels}, {"id", ids}})
          .Shuffle(source.count(), {.seed = 7})
          .Map(mf::fn::Normalize({kMean}, {kDeviation}), {.field = "image"})
          .Batch(256);

  MF_ASSIGN_OR_RETURN(const auto strategy,
                      mf::MirroredStrategy::Create({.replicas = 4}));
  MF_ASSIGN_OR_RETURN(mf::Feed feed, strategy.Distribute(data));
  std::cout << "replicas on";
  for (const mf::Plan::Share& share : feed.plan().replicas) {
    std::cout << ' ' << share.device;
  }
  std::cout << "; path: " << feed.plan().routes[0].path << '\n';
  for (int epoch = 0; epoch < kCheckedEpochs; ++epoch) {
    MF_RETURN_IF_ERROR(CheckEpoch(strategy, feed, source));
  }
  return TimeEpochs(strategy, feed);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: fashion_mnist FOLDER\n";
    return 2;
  }
  const absl::Status status = Demonstrate(argv[1]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
