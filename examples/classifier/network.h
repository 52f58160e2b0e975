// A network with one hidden layer, whose weights every replica has.

#ifndef MIRRORFEED_EXAMPLES_CLASSIFIER_NETWORK_H_
#define MIRRORFEED_EXAMPLES_CLASSIFIER_NETWORK_H_

#include <cmath>
#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "examples/classifier/matrices.h"
#include "examples/for_each.h"
#include "mirrorfeed/mirrorfeed.h"

namespace mf = mirrorfeed;

inline constexpr int kPixels = 28 * 28;
inline constexpr int kHidden = 64;
inline constexpr int kClasses = 10;
// What is told of each row: its loss, and 1 if it was classified rightly.
inline constexpr int kScores = 2;

struct SetToOne {
  ANY_DEVICE void operator()(int64_t i) const { values[i] = 1; }

  float* values;
};

// Zeroes the values whose gates are not positive: a ReLU, or its gradient.
struct Gate {
  ANY_DEVICE void operator()(int64_t i) const {
    if (gates[i] <= 0) values[i] = 0;
  }

  const float* gates;
  float* values;
};

// Scores a row, and turns its logits into their gradients.
struct CrossEntropy {
  ANY_DEVICE void operator()(int64_t row) const {
    float* const own = logits + row * kClasses;
    int best = 0;
    for (int i = 1; i < kClasses; ++i) best = own[i] > own[best] ? i : best;
    const float largest = own[best];
    float total = 0;
    for (int i = 0; i < kClasses; ++i) total += expf(own[i] - largest);
    const int label = labels[row] % kClasses;
    scores[row * kScores] = logf(total) + largest - own[label];
    scores[row * kScores + 1] = best == label ? 1 : 0;
    for (int i = 0; i < kClasses; ++i)
      own[i] = expf(own[i] - largest) / total - (i == label ? 1 : 0);
  }

  const uint8_t* labels;
  float* logits;
  float* scores;
};

struct Layer {
  // This throws absl::BadStatusOrAccess, as does Network's.
  Layer(const mf::MirroredStrategy& strategy, int inputs, int outputs,
        int64_t most_rows)
      : inputs(inputs),
        outputs(outputs),
        weights(Initial(strategy, {inputs, outputs}, std::sqrt(2.0F / inputs))),
        biases(Initial(strategy, {outputs}, 0)),
        weight_gradients(
            strategy.Allocate(mf::DType::kFloat32, {inputs, outputs}).value()),
        bias_gradients(
            strategy.Allocate(mf::DType::kFloat32, {outputs}).value()),
        results(strategy.Allocate(mf::DType::kFloat32, {most_rows, outputs})
                    .value()) {}

  static mf::MirroredVariable Initial(const mf::MirroredStrategy& strategy,
                                      const mf::Shape& shape, float deviation) {
    std::mt19937 bits(shape.value_count());
    std::normal_distribution<float> normal;
    std::vector<float> values(shape.value_count());
    for (float& value : values) value = deviation * normal(bits);
    return mf::MirroredVariable::Create(
               strategy, mf::Tensor::Own(std::move(values), shape))
        .value();
  }

  int inputs;
  int outputs;
  mf::MirroredVariable weights;
  mf::MirroredVariable biases;
  mf::PerReplica weight_gradients;
  mf::PerReplica bias_gradients;
  mf::PerReplica results;
};

class Network {
 public:
  Network(const mf::MirroredStrategy& strategy, int64_t most_rows)
      : strategy_(strategy),
        first_(strategy, kPixels, kHidden, most_rows),
        second_(strategy, kHidden, kClasses, most_rows),
        ones_(strategy.Allocate(mf::DType::kFloat32, {most_rows}).value()),
        hidden_gradients_(
            strategy.Allocate(mf::DType::kFloat32, {most_rows, kHidden})
                .value()),
        row_scores_(strategy.Allocate(mf::DType::kFloat32, {most_rows, kScores})
                        .value()),
        scores_(strategy.Allocate(mf::DType::kFloat32, {kScores}).value()) {}

  // Of the last step, over all replicas: their means after Train, and their
  // sums after Test.
  const mf::PerReplica& scores() const { return scores_; }

  absl::Status Train(const mf::Step& step, double rate) {
    MF_RETURN_IF_ERROR(strategy_.Run(step, [this](mf::Replica& replica) {
      MF_RETURN_IF_ERROR(Forward(replica));
      return Backward(replica);
    }));
    MF_RETURN_IF_ERROR(strategy_.MeanOverRows(
        step, {first_.weight_gradients, first_.bias_gradients,
               second_.weight_gradients, second_.bias_gradients, scores_}));
    for (const Layer* layer : {&first_, &second_}) {
      MF_RETURN_IF_ERROR(layer->weights.Add(-rate, layer->weight_gradients));
      MF_RETURN_IF_ERROR(layer->biases.Add(-rate, layer->bias_gradients));
    }
    return absl::OkStatus();
  }

  absl::Status Test(const mf::Step& step) {
    MF_RETURN_IF_ERROR(strategy_.Run(
        step, [this](mf::Replica& replica) { return Forward(replica); }));
    return strategy_.AllReduce(mf::Reduction::kSum, {scores_});
  }

  absl::Status CheckIdentical() const {
    for (const Layer* layer : {&first_, &second_}) {
      MF_RETURN_IF_ERROR(layer->weights.CheckIdentical());
      MF_RETURN_IF_ERROR(layer->biases.CheckIdentical());
    }
    return absl::OkStatus();
  }

 private:
  using Into = Multiplier::Into;

  static float* Floats(const mf::MutableTensorView& tensor) {
    return tensor.data<float>();
  }

  static Matrix Rows(const mf::Replica& replica, const float* values,
                     int columns) {
    return {values, static_cast<int>(replica.rows()), columns};
  }

  static Matrix Images(const mf::Replica& replica) {
    return Rows(replica, replica["image"].data<float>(), kPixels);
  }
  static Matrix Results(const mf::Replica& replica, const Layer& layer) {
    return Rows(replica, Floats(layer.results[replica]), layer.outputs);
  }
  static Matrix Weights(const mf::Replica& replica, const Layer& layer) {
    return {Floats(layer.weights[replica]), layer.inputs, layer.outputs};
  }
  Matrix Ones(const mf::Replica& replica) const {
    return Rows(replica, Floats(ones_[replica]), 1);
  }

  absl::Status Apply(const mf::Replica& replica, const Layer& layer,
                     const Matrix& in) {
    float* const out = Floats(layer.results[replica]);
    MF_RETURN_IF_ERROR(
        math_.Multiply(replica, Ones(replica),
                       {Floats(layer.biases[replica]), 1, layer.outputs},
                       Into::kReplace, out));
    return math_.Multiply(replica, in, Weights(replica, layer), Into::kAdd,
                          out);
  }

  absl::Status SumRows(const mf::Replica& replica, const Matrix& rows,
                       const mf::PerReplica& sums) {
    return math_.Multiply(replica, Ones(replica).Transposed(), rows,
                          Into::kReplace, Floats(sums[replica]));
  }

  absl::Status SumGradients(const mf::Replica& replica, const Layer& layer,
                            const Matrix& in, const Matrix& of_results) {
    MF_RETURN_IF_ERROR(SumRows(replica, of_results, layer.bias_gradients));
    return math_.Multiply(replica, in.Transposed(), of_results, Into::kReplace,
                          Floats(layer.weight_gradients[replica]));
  }

  absl::Status Forward(const mf::Replica& replica) {
    float* const hidden = Floats(first_.results[replica]);
    float* const row_scores = Floats(row_scores_[replica]);
    ForEach(replica, replica.rows(), SetToOne{Floats(ones_[replica])});
    MF_RETURN_IF_ERROR(Apply(replica, first_, Images(replica)));
    ForEach(replica, replica.rows() * kHidden, Gate{hidden, hidden});
    MF_RETURN_IF_ERROR(Apply(replica, second_, Results(replica, first_)));
    ForEach(replica, replica.rows(),
            CrossEntropy{replica["label"].data<uint8_t>(),
                         Floats(second_.results[replica]), row_scores});
    return SumRows(replica, Rows(replica, row_scores, kScores), scores_);
  }

  absl::Status Backward(const mf::Replica& replica) {
    const Matrix hidden = Results(replica, first_);
    const Matrix of_logits = Results(replica, second_);
    float* const of_hidden = Floats(hidden_gradients_[replica]);
    MF_RETURN_IF_ERROR(SumGradients(replica, second_, hidden, of_logits));
    MF_RETURN_IF_ERROR(math_.Multiply(replica, of_logits,
                                      Weights(replica, second_).Transposed(),
                                      Into::kReplace, of_hidden));
    ForEach(replica, replica.rows() * kHidden, Gate{hidden.values, of_hidden});
    return SumGradients(replica, first_, Images(replica),
                        Rows(replica, of_hidden, kHidden));
  }

  mf::MirroredStrategy strategy_;
  Multiplier math_;
  Layer first_;
  Layer second_;
  mf::PerReplica ones_;
  mf::PerReplica hidden_gradients_;
  mf::PerReplica row_scores_;
  mf::PerReplica scores_;
};

#endif  // MIRRORFEED_EXAMPLES_CLASSIFIER_NETWORK_H_
