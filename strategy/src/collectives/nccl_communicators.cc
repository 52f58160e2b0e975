#include "strategy/interface/collectives/nccl_communicators.h"

#include <chrono>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/backoff.h"

namespace mirrorfeed::internal {
namespace {

absl::Status ForEachComm(const NcclCommunicators& all,
                         absl::Status (NcclApi::*call)(ncclComm*)) {
  absl::Status status;
  for (ncclComm* const comm : all.comms)
    status.Update(((*all.nccl).*call)(comm));
  return status;
}

absl::Status Finalize(const NcclCommunicators& all) {
  MF_RETURN_IF_ERROR(
      all.InGroup([&] { return ForEachComm(all, &NcclApi::CommFinalize); }));
  // Another worker may go on for long, and that is no failure.
  constexpr std::chrono::seconds kClosingTime{5};
  for (const Backoff backoff; backoff.waited() < kClosingTime;
       backoff.Pause()) {
    MF_ASSIGN_OR_RETURN(const bool are_ready, all.AreReady());
    if (are_ready) return absl::OkStatus();
  }
  return absl::DeadlineExceededError("closing");
}

}  // namespace

absl::Status NcclCommunicators::InGroup(
    absl::FunctionRef<absl::Status()> calls) const {
  return device->RunOn([&] {
    MF_RETURN_IF_ERROR(nccl->GroupStart());
    absl::Status status = calls();
    status.Update(nccl->GroupEnd());
    return status;
  });
}

absl::StatusOr<bool> NcclCommunicators::AreReady() const {
  bool are_ready = true;
  for (ncclComm* const comm : comms) {
    MF_ASSIGN_OR_RETURN(const bool is_ready, nccl->CommIsReady(comm));
    are_ready &= is_ready;
  }
  return are_ready;
}

void NcclCommunicators::Close() {
  if (!Finalize(*this).ok()) return Abort();
  device->RunOn([this] { return ForEachComm(*this, &NcclApi::CommDestroy); })
      .IgnoreError();
  comms.clear();
}

// Together, or the first would wait for the kernels of the rest.
void NcclCommunicators::Abort() {
  std::erase(comms, nullptr);
  if (comms.empty()) return;
  InGroup([this] {
    return ForEachComm(*this, &NcclApi::CommAbort);
  }).IgnoreError();
  comms.clear();
}

absl::StatusOr<std::shared_ptr<NcclApi>> LoadSafeNccl(Device& device) {
  // Before it, a thread that has ended a non-blocking group may crash when it
  // makes another communicator.
  constexpr int kFirstSafe = 22602;
  MF_ASSIGN_OR_RETURN(std::shared_ptr<NcclApi> nccl, device.LoadNccl());
  if (nccl->GetVersion() >= kFirstSafe) return nccl;
  return FailedPrecondition(
      "collectives need NCCL ", NcclVersionText(kFirstSafe),
      " or later, but libnccl.so.2 is ", NcclVersionText(nccl->GetVersion()),
      "; put a newer one first in LD_LIBRARY_PATH");
}

}  // namespace mirrorfeed::internal
