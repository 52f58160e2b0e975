// Built-in functions that turn rows of tokens into what a causal language model
// trains on. Ownership and threads are as in function.h.

#ifndef MIRRORFEED_NEXT_TOKEN_H_
#define MIRRORFEED_NEXT_TOKEN_H_

#include <cstdint>
#include <optional>
#include <string>

#include "mirrorfeed/dtype.h"
#include "mirrorfeed/function.h"

namespace mirrorfeed::fn {

struct NextTokenOptions {
  // The field of tokens. By default "tokens", or else "inputs".
  std::optional<std::string> tokens = std::nullopt;
  // A field that is 0 for each token that is not to be predicted, as in a
  // prompt. By default "loss_mask", if there is one. It is used up.
  std::optional<std::string> mask = std::nullopt;
  // What stands where there is no loss.
  int64_t ignore_index = -100;
  // Of the results: kInt64, which PyTorch's cross_entropy needs, or kInt32.
  DType dtype = DType::kInt64;
  // With this, a document's first token is predicted from the one before it.
  bool across_documents = false;
  // A token that ends a document, as the end of a segment does.
  std::optional<int64_t> end_of_text = std::nullopt;
};

// Both take a row or a batch, whose last axis is the sequence. If it has the
// int32 field "segments", there is no loss where that is 0, nor across a change
// in it. Fields that they do not make or use up stay. Map takes no `field` with
// them.

// Gives "inputs", the tokens, and "targets", the token after each. A row's last
// token has no target, unless the row has "targets" already. Those are then
// masked and not shifted, and a mask lies as they do.
Function NextTokenTargets(const NextTokenOptions& options = {});

// Gives Hugging Face's "input_ids" and "labels", which its models shift
// themselves. "positions" becomes "position_ids", and any "targets" go.
Function NextTokenLabels(const NextTokenOptions& options = {});

}  // namespace mirrorfeed::fn

#endif  // MIRRORFEED_NEXT_TOKEN_H_
