// Tensors to and from other frameworks through DLPack, with no copy.
//
// Only the name DLManagedTensor is declared here, so include whichever dlpack.h
// your framework has. Any thread may call these functions, and the deleters.

#ifndef MIRRORFEED_DLPACK_H_
#define MIRRORFEED_DLPACK_H_

#include <memory>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/step.h"

struct DLManagedTensor;

namespace mirrorfeed {

struct DLPackDeleter {
  void operator()(DLManagedTensor* tensor) const;
};

// Owns a tensor, and calls its deleter. Hand release() to a framework that
// takes the tensor over.
using DLPackTensor = std::unique_ptr<DLManagedTensor, DLPackDeleter>;

// Exports what Replica::Field gives, for reading only. `replica` is one of
// `step`, or a slice of one. The tensor holds the step until its deleter is
// called, which must not be from a callback on a stream.
//
// `stream` is where the consumer's kernels run, by default the replica's own;
// null is CUDA's default stream. It must be of the replica's device, and
// outlive the tensor. Work that is queued there before the deleter is called
// finds the values complete, and they stay until it is done. The host never
// waits. For host memory, which can be read at once, `stream` is not used.
//
// While `stream` or the replica's is being captured into a CUDA graph, this
// gives FailedPrecondition, and the deleter must not be called.
absl::StatusOr<DLPackTensor> ToDLPack(
    std::shared_ptr<const Step> step, const Replica& replica,
    std::string_view field, std::optional<CUstream_st*> stream = std::nullopt);

// Rows for FromTensorSlices, from host memory with any strides. The values must
// be complete by now, and stay unchanged. The deleter is called, on any thread,
// once no array, dataset, feed or step needs them. A tensor that cannot be used
// gives an array with that error as its status.
Array FromDLPack(DLPackTensor tensor);

}  // namespace mirrorfeed

#endif  // MIRRORFEED_DLPACK_H_
