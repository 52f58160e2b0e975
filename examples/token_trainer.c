/* Trains a bigram model of bytes on token windows, in plain C and on the host.
 * It goes on from CHECKPOINT if that exists, and writes it after STEPS steps.
 *
 *   token_trainer examples/tokens.yaml STEPS CHECKPOINT [KEY=VALUE ...] */

#include <dlpack/dlpack.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mirrorfeed/c_api.h"

enum { kTokens = 256, kMostPositionBytes = 1 << 16, kStepsPerReport = 50 };
static const float kLearningRate = 0.1F;

/* The model and the place in the data belong together. */
typedef struct {
  float logits[kTokens][kTokens]; /* By token, of the one that follows it. */
  size_t position_size;
  char position[kMostPositionBytes];
} Checkpoint;

static void Fail(const char* place, const char* cause) {
  fprintf(stderr, "%s: %s\n", place, cause);
  exit(EXIT_FAILURE);
}

static void Check(int code) {
  if (code != MIRRORFEED_OK) Fail("mirrorfeed", mirrorfeed_last_error());
}

/* Leaves the zeros of a new run if there is no such file. */
static void Load(const char* path, Checkpoint* checkpoint) {
  FILE* const file = fopen(path, "rb");
  if (file == NULL) return;
  if (fread(checkpoint, sizeof *checkpoint, 1, file) != 1 ||
      checkpoint->position_size > kMostPositionBytes)
    Fail(path, "it is not a checkpoint of this program");
  fclose(file);
}

static void Save(const char* path, mirrorfeed_feed* feed,
                 Checkpoint* checkpoint) {
  const void* position = NULL;
  Check(mirrorfeed_feed_save(feed, &position, &checkpoint->position_size));
  if (checkpoint->position_size > kMostPositionBytes)
    Fail(path, "the position is too large");
  memcpy(checkpoint->position, position, checkpoint->position_size);
  FILE* const file = fopen(path, "wb");
  if (file == NULL || fwrite(checkpoint, sizeof *checkpoint, 1, file) != 1 ||
      fclose(file) != 0)
    Fail(path, "it cannot be written");
}

/* One step of gradient descent on one token. Returns the loss before it. */
static double Learn(float logits[kTokens], int32_t target) {
  float odds[kTokens];
  float total = 0;
  for (int i = 0; i < kTokens; ++i) total += odds[i] = expf(logits[i]);
  for (int i = 0; i < kTokens; ++i)
    logits[i] -= kLearningRate * (odds[i] / total - (i == target));
  return -log(odds[target] / total);
}

static DLManagedTensor* Windows(const mirrorfeed_step* step,
                                const char* field) {
  DLManagedTensor* tensor = NULL;
  Check(mirrorfeed_step_tensor(step, field, &tensor));
  const DLDataType type = tensor->dl_tensor.dtype;
  if (tensor->dl_tensor.ndim != 2 || type.code != kDLInt || type.bits != 32)
    Fail(field, "it must be int32[rows, length]");
  return tensor;
}

/* Returns the mean loss. */
static double Train(const mirrorfeed_step* step, Checkpoint* checkpoint) {
  DLManagedTensor* const inputs = Windows(step, "inputs");
  DLManagedTensor* const targets = Windows(step, "targets");
  const int32_t* const from = inputs->dl_tensor.data;
  const int32_t* const to = targets->dl_tensor.data;
  const int64_t count = mirrorfeed_step_rows(step) * inputs->dl_tensor.shape[1];
  double loss = 0;
  for (int64_t i = 0; i < count; ++i) {
    if ((uint32_t)from[i] >= kTokens || (uint32_t)to[i] >= kTokens)
      Fail("tokens", "they must be bytes");
    loss += Learn(checkpoint->logits[from[i]], to[i]) / count;
  }
  inputs->deleter(inputs);
  targets->deleter(targets);
  return loss;
}

/* Goes on into the next epoch. */
static mirrorfeed_step* NextStep(mirrorfeed_feed* feed) {
  mirrorfeed_step* step = NULL;
  Check(mirrorfeed_feed_next(feed, &step));
  if (step == NULL) Check(mirrorfeed_feed_next(feed, &step));
  if (step == NULL) Fail("tokens", "there is no window");
  return step;
}

int main(int argc, char** argv) {
  const long steps = argc >= 4 ? strtol(argv[2], NULL, 10) : 0;
  if (steps < 1)
    Fail("usage", "token_trainer PIPELINE STEPS CHECKPOINT [KEY=VALUE ...]");
  static Checkpoint checkpoint;
  Load(argv[3], &checkpoint);

  const mirrorfeed_options options = {
      .size = sizeof options,
      .overrides = (const char* const*)argv + 4,
      .override_count = argc - 4,
      .device = "host",
      .position = checkpoint.position_size > 0 ? checkpoint.position : NULL,
      .position_size = checkpoint.position_size,
  };
  mirrorfeed_feed* feed = NULL;
  Check(mirrorfeed_feed_open(argv[1], &options, &feed));
  for (size_t i = 0; mirrorfeed_feed_warning(feed, i) != NULL; ++i)
    fprintf(stderr, "warning: %s\n", mirrorfeed_feed_warning(feed, i));
  for (long done = 1; done <= steps; ++done) {
    mirrorfeed_step* const step = NextStep(feed);
    const double loss = Train(step, &checkpoint);
    if (done == 1 || done == steps || done % kStepsPerReport == 0) {
      printf("epoch %ld, step %ld: loss %.4f\n",
             (long)mirrorfeed_step_epoch(step),
             (long)mirrorfeed_step_index(step), loss);
    }
    mirrorfeed_step_release(step);
  }
  Save(argv[3], feed, &checkpoint);
  mirrorfeed_feed_close(feed);
  return EXIT_SUCCESS;
}
