// Trains a torch::nn classifier of Fashion-MNIST, on a GPU if libtorch has one.
//
//   torch_trainer examples/classifier/train.yaml

#include <torch/torch.h>

#include <iostream>
#include <memory>
#include <utility>

#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/torch.h"

namespace {

namespace mf = mirrorfeed;
namespace nn = torch::nn;

constexpr int kEpochs = 3;

// Returns the mean loss.
absl::StatusOr<double> TrainEpoch(mf::Feed& feed, nn::Sequential& model,
                                  torch::optim::Optimizer& optimizer) {
  // Summed on the device, so that no step waits for the one before it.
  torch::Tensor total = torch::zeros({}, model->parameters()[0].device());
  int64_t rows = 0;
  for (mf::Step& next : feed) {
    const auto step = std::make_shared<mf::Step>(std::move(next));
    const mf::Replica replica = step->replica(0);
    MF_ASSIGN_OR_RETURN(const auto images, mf::ToTorch(step, replica, "image"));
    MF_ASSIGN_OR_RETURN(const auto labels, mf::ToTorch(step, replica, "label"));
    const torch::Tensor loss = nn::functional::cross_entropy(
        model->forward(images), labels.to(torch::kInt64));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    total += loss.detach() * replica.rows();
    rows += replica.rows();
  }
  MF_RETURN_IF_ERROR(feed.status());
  return total.item<double>() / rows;
}

absl::Status Train(const char* path) {
  const bool on_gpu = torch::cuda::is_available();
  MF_ASSIGN_OR_RETURN(mf::PipelineFile file, mf::LoadPipelineFile(path));
  file.strategy.replicas = 1;
  file.strategy.devices = {on_gpu ? "cuda:0" : "host"};
  MF_ASSIGN_OR_RETURN(const auto strategy,
                      mf::MirroredStrategy::Create(file.strategy));
  MF_ASSIGN_OR_RETURN(mf::Feed feed, strategy.Distribute(file.data, file.feed));

  torch::manual_seed(7);
  nn::Sequential model(nn::Flatten(), nn::Linear(28 * 28, 128), nn::ReLU(),
                       nn::Linear(128, 10));
  model->to(on_gpu ? torch::kCUDA : torch::kCPU);
  torch::optim::SGD optimizer(model->parameters(), /*lr=*/0.1);
  for (int epoch = 0; epoch < kEpochs; ++epoch) {
    MF_ASSIGN_OR_RETURN(const double loss, TrainEpoch(feed, model, optimizer));
    std::cout << "epoch " << epoch << ": loss " << loss << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: torch_trainer PIPELINE\n";
    return 2;
  }
  const absl::Status status = Train(argv[1]);
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
