#include <dlfcn.h>
#include <nccl.h>

#include <bit>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "devices/interface/nccl_api.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

template <typename Ours, typename Theirs>
constexpr bool Same(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(sizeof(NcclId) == sizeof(ncclUniqueId));
static_assert(Same(NcclOp::kSum, ncclSum) && Same(NcclOp::kMax, ncclMax) &&
              Same(NcclOp::kMin, ncclMin));
static_assert(Same(NcclType::kInt8, ncclInt8) &&
              Same(NcclType::kUint8, ncclUint8) &&
              Same(NcclType::kInt32, ncclInt32) &&
              Same(NcclType::kUint32, ncclUint32) &&
              Same(NcclType::kInt64, ncclInt64) &&
              Same(NcclType::kUint64, ncclUint64) &&
              Same(NcclType::kFloat16, ncclFloat16) &&
              Same(NcclType::kFloat32, ncclFloat32) &&
              Same(NcclType::kFloat64, ncclFloat64) &&
              Same(NcclType::kBfloat16, ncclBfloat16));

// Calls a function of the library, with the type that nccl.h gives it.
#define MF_NCCL(function, ...)                                     \
  [&] {                                                            \
    static const auto found = Find<decltype(function)>(#function); \
    return Check(#function, found(__VA_ARGS__));                   \
  }()

class NcclLibrary final : public NcclApi {
 public:
  explicit NcclLibrary(void* library) : library_(library) {}

  int GetVersion() override {
    int version = 0;
    MF_NCCL(ncclGetVersion, &version).IgnoreError();
    return version;
  }

  absl::StatusOr<NcclId> GetUniqueId() override {
    ncclUniqueId id;
    MF_RETURN_IF_ERROR(MF_NCCL(ncclGetUniqueId, &id));
    return std::bit_cast<NcclId>(id);
  }

  absl::Status CommInitRank(ncclComm** comm, int ranks, const NcclId& id,
                            int rank, bool is_blocking) override {
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = is_blocking ? 1 : 0;
    return MF_NCCL(ncclCommInitRankConfig, comm, ranks,
                   std::bit_cast<ncclUniqueId>(id), rank, &config);
  }

  absl::StatusOr<NcclPlace> CommPlace(ncclComm* comm) override {
    NcclPlace place;
    MF_RETURN_IF_ERROR(MF_NCCL(ncclCommCount, comm, &place.ranks));
    MF_RETURN_IF_ERROR(MF_NCCL(ncclCommUserRank, comm, &place.rank));
    MF_RETURN_IF_ERROR(MF_NCCL(ncclCommCuDevice, comm, &place.device));
    return place;
  }

  absl::StatusOr<bool> CommIsReady(ncclComm* comm) override {
    ncclResult_t state = ncclSuccess;
    MF_RETURN_IF_ERROR(MF_NCCL(ncclCommGetAsyncError, comm, &state));
    MF_RETURN_IF_ERROR(Check("NCCL", state));
    return state == ncclSuccess;
  }

  absl::Status CommFinalize(ncclComm* comm) override {
    return MF_NCCL(ncclCommFinalize, comm);
  }
  absl::Status CommDestroy(ncclComm* comm) override {
    return MF_NCCL(ncclCommDestroy, comm);
  }
  absl::Status CommAbort(ncclComm* comm) override {
    return MF_NCCL(ncclCommAbort, comm);
  }

  absl::Status GroupStart() override { return MF_NCCL(ncclGroupStart); }
  absl::Status GroupEnd() override { return MF_NCCL(ncclGroupEnd); }

  absl::Status AllReduce(void* data, int64_t count, NcclType type, NcclOp op,
                         ncclComm* comm, CUstream_st* stream) override {
    return MF_NCCL(ncclAllReduce, data, data, count,
                   static_cast<ncclDataType_t>(type),
                   static_cast<ncclRedOp_t>(op), comm, stream);
  }

  absl::Status Broadcast(void* data, int64_t count, NcclType type, int root,
                         ncclComm* comm, CUstream_st* stream) override {
    return MF_NCCL(ncclBroadcast, data, data, count,
                   static_cast<ncclDataType_t>(type), root, comm, stream);
  }

 private:
  template <typename Signature>
  Signature* Find(const char* name) const {
    return reinterpret_cast<Signature*>(dlsym(library_, name));
  }

  absl::Status Check(const char* call, ncclResult_t result) const {
    if (result == ncclSuccess || result == ncclInProgress)
      return absl::OkStatus();
    return absl::InternalError(Concat(
        call, ": ",
        Find<decltype(ncclGetErrorString)>("ncclGetErrorString")(result), ": ",
        Find<decltype(ncclGetLastError)>("ncclGetLastError")(nullptr)));
  }

  void* library_;
};

#undef MF_NCCL

}  // namespace

absl::StatusOr<std::shared_ptr<NcclApi>> LoadNcclLibrary() {
  void* const library = dlopen("libnccl.so.2", RTLD_NOW);
  if (library == nullptr)
    return FailedPrecondition("collectives among GPUs need NCCL: ", dlerror(),
                              "; add its folder to LD_LIBRARY_PATH");
  return std::make_shared<NcclLibrary>(library);
}

}  // namespace mirrorfeed::internal
