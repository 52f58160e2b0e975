// The seam through which every NCCL call goes. Each method is the call of that
// name, with its rules; tests put a fake here.

#ifndef MIRRORFEED_DEVICES_NCCL_API_H_
#define MIRRORFEED_DEVICES_NCCL_API_H_

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

struct CUstream_st;
struct ncclComm;

namespace mirrorfeed::internal {

using NcclId = std::array<char, 128>;

// ncclDataType_t and ncclRedOp_t, with their numbers.
enum class NcclType : uint8_t {
  kInt8,
  kUint8,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat16,
  kFloat32,
  kFloat64,
  kBfloat16
};
enum class NcclOp : uint8_t { kSum = 0, kMax = 2, kMin = 3 };

// ncclCommCount, ncclCommUserRank and ncclCommCuDevice.
struct NcclPlace {
  int ranks = 0;
  int rank = 0;
  int device = 0;
};

// ncclInProgress is no error; CommIsReady tells when it is over.
class NcclApi {
 public:
  virtual ~NcclApi() = default;

  // Such as 22602 for 2.26.2.
  virtual int GetVersion() = 0;
  virtual absl::StatusOr<NcclId> GetUniqueId() = 0;
  // ncclCommInitRankConfig, on the current device.
  virtual absl::Status CommInitRank(ncclComm** comm, int ranks,
                                    const NcclId& id, int rank,
                                    bool is_blocking) = 0;
  virtual absl::StatusOr<NcclPlace> CommPlace(ncclComm* comm) = 0;
  // ncclCommGetAsyncError.
  virtual absl::StatusOr<bool> CommIsReady(ncclComm* comm) = 0;
  virtual absl::Status CommFinalize(ncclComm* comm) = 0;
  virtual absl::Status CommDestroy(ncclComm* comm) = 0;
  virtual absl::Status CommAbort(ncclComm* comm) = 0;

  virtual absl::Status GroupStart() = 0;
  virtual absl::Status GroupEnd() = 0;

  // Both are in place.
  virtual absl::Status AllReduce(void* data, int64_t count, NcclType type,
                                 NcclOp op, ncclComm* comm,
                                 CUstream_st* stream) = 0;
  virtual absl::Status Broadcast(void* data, int64_t count, NcclType type,
                                 int root, ncclComm* comm,
                                 CUstream_st* stream) = 0;
};

inline std::string NcclVersionText(int version) {
  // Up to 2.8, the minor version had one digit.
  const int major = version < 10000 ? 1000 : 10000;
  return std::to_string(version / major) + "." +
         std::to_string(version % major / 100) + "." +
         std::to_string(version % 100);
}

// Loads the real one, which is large, and keeps it loaded. Defined only in
// builds with CUDA.
absl::StatusOr<std::shared_ptr<NcclApi>> LoadNcclLibrary();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_DEVICES_NCCL_API_H_
