#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/units.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/interface/built_with.h"
#include "strategy/interface/cluster/communicator.h"

namespace mirrorfeed::internal {
namespace {

// MPI has no 16-bit floats, so they are sent as 16-bit integers, which we never
// reduce. Our own reduction operations know that.
struct MpiType {
  DType dtype;
  MPI_Datatype handle;
};

std::array<MpiType, 10> MpiTypes() {
  return {{{DType::kInt8, MPI_INT8_T},
           {DType::kUInt8, MPI_UINT8_T},
           {DType::kInt32, MPI_INT32_T},
           {DType::kUInt32, MPI_UINT32_T},
           {DType::kInt64, MPI_INT64_T},
           {DType::kUInt64, MPI_UINT64_T},
           {DType::kFloat16, MPI_INT16_T},
           {DType::kBFloat16, MPI_UINT16_T},
           {DType::kFloat32, MPI_FLOAT},
           {DType::kFloat64, MPI_DOUBLE}}};
}

// Unlike MPI's own, it gives every worker the same bits of NaN and of zero.
template <ReduceOp kOp>
// NOLINTNEXTLINE(readability-non-const-parameter): MPI_User_function.
void ReduceForMpi(void* in, void* in_and_out, int* count, MPI_Datatype* type) {
  const auto types = MpiTypes();
  auto* const out = static_cast<std::byte*>(in_and_out);
  RunCombine({.dtype = std::ranges::find(types, *type, &MpiType::handle)->dtype,
              .op = kOp,
              .count = *count,
              .in_count = 2,
              .out_count = 1,
              .in = {static_cast<const std::byte*>(in), out},
              .out = {out}});
}

// The time limit of the strategy that was made last.
std::atomic<Clock::duration> mpi_time_limit;

// Initialising and finalising wait for all workers, and cannot be interrupted.
std::jthread EndProcessUnlessStopped(const char* done) {
  return std::jthread(
      [done, limit = mpi_time_limit.load()](const std::stop_token& stop) {
        if (!SleepUnlessStopped(limit, stop)) return;
        std::cout.flush();
        std::cerr << "mirrorfeed: not all workers have " << done
                  << " within the time limit of " << FormatTime(limit) << '\n';
        std::_Exit(1);
      });
}

// MPI as a whole. It is never destroyed, since a strategy may be static too.
class MpiLibrary {
 public:
  static MpiLibrary& Get() {
    static auto& library = *new MpiLibrary();
    return library;
  }

  const absl::Status& status() const { return status_; }
  MPI_Op OpOf(ReduceOp op) const { return ops_[static_cast<size_t>(op)]; }

  // A trainer may finalise MPI while our threads still poll.
  absl::Status Call(std::string_view name, absl::FunctionRef<int()> call) {
    if (!BeginCall()) return FailedPrecondition("MPI has been finalised");
    const absl::Cleanup end_call = [this] { EndCall(); };
    const int error = call();
    if (error == MPI_SUCCESS) return absl::OkStatus();
    std::array<char, MPI_MAX_ERROR_STRING> text = {};
    int length = 0;
    MPI_Error_string(error, text.data(), &length);
    return absl::UnavailableError(Concat(name, ": ", text.data()));
  }

  // A collective cannot be cancelled, so its buffers must never be freed.
  void Keep(std::shared_ptr<const void> unfinished) {
    const MutexLock lock(mutex_);
    kept_.push_back(std::move(unfinished));
  }

 private:
  MpiLibrary() : status_(Start()) {}

  // Calls are counted, and do not hold the lock, so that they can overlap.
  bool BeginCall() {
    const MutexLock lock(mutex_);
    if (!is_finalized_) ++calls_;
    return !is_finalized_;
  }

  void EndCall() {
    const MutexLock lock(mutex_);
    if (--calls_ == 0) calls_ended_.NotifyAll();
  }

  bool is_finalized() const {
    const MutexLock lock(mutex_);
    return is_finalized_;
  }

  absl::Status Start() {
    int level = 0;
    MPI_Finalized(&level);
    if (level != 0) return FailedPrecondition("MPI has been finalised");
    if (MpiIsRunning()) {
      MPI_Query_thread(&level);
    } else {
      const std::jthread guard = EndProcessUnlessStopped("started");
      MF_RETURN_IF_ERROR(Call("MPI_Init_thread", [&] {
        return MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
      }));
      on_exit(AtExit, this);
    }
    if (level < MPI_THREAD_MULTIPLE)
      return FailedPrecondition(
          "feeds call MPI from their own threads; initialise it with "
          "MPI_Init_thread and MPI_THREAD_MULTIPLE, or leave that to "
          "mirrorfeed");
    MPI_Op_create(ReduceForMpi<ReduceOp::kSum>, /*commute=*/1, ops_.data());
    MPI_Op_create(ReduceForMpi<ReduceOp::kMin>, /*commute=*/1, &ops_[1]);
    MPI_Op_create(ReduceForMpi<ReduceOp::kMax>, /*commute=*/1, &ops_[2]);
    // MPI_Finalize first deletes the attributes of MPI_COMM_SELF.
    int key = 0;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, AtFinalize, &key, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, this);
    return absl::OkStatus();
  }

  static int AtFinalize(MPI_Comm /*self*/, int /*key*/, void* value,
                        void* /*extra*/) {
    auto& library = *static_cast<MpiLibrary*>(value);
    const MutexLock lock(library.mutex_);
    library.is_finalized_ = true;
    while (library.calls_ > 0) library.calls_ended_.Wait(library.mutex_);
    return MPI_SUCCESS;
  }

  // Finalising waits for the others. Without it, the launcher ends them.
  static void AtExit(int exit_status, void* value) {
    const auto& library = *static_cast<MpiLibrary*>(value);
    if (exit_status != 0 || library.is_finalized()) return;
    const std::jthread guard = EndProcessUnlessStopped("ended");
    MPI_Finalize();
  }

  mutable Mutex mutex_;
  CondVar calls_ended_;
  int calls_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_finalized_ ABSL_GUARDED_BY(mutex_) = false;
  std::vector<std::shared_ptr<const void>> kept_ ABSL_GUARDED_BY(mutex_);

  std::array<MPI_Op, 3> ops_ = {};
  absl::Status status_;
};

#define MF_MPI(function, ...) \
  MpiLibrary::Get().Call(#function, [&] { return function(__VA_ARGS__); })

using CommPtr = std::shared_ptr<MPI_Comm>;

class MpiRequest final : public Request {
 public:
  MpiRequest(std::string bytes, std::vector<CommPtr> comms)
      : parts_(std::make_shared<Parts>(
            Parts{std::move(bytes), std::move(comms)})) {}
  MpiRequest(const MpiRequest&) = delete;
  MpiRequest& operator=(const MpiRequest&) = delete;
  ~MpiRequest() override {
    if (handle_ != MPI_REQUEST_NULL) MpiLibrary::Get().Keep(parts_);
  }

  absl::StatusOr<bool> Test() override {
    int is_done = 0;
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Test, &handle_, &is_done, MPI_STATUS_IGNORE));
    return is_done != 0;
  }

  std::string& bytes() override { return parts_->bytes; }
  char* data() { return bytes().data(); }
  int size() { return static_cast<int>(bytes().size()); }
  MPI_Request* handle() { return &handle_; }

 private:
  struct Parts {
    std::string bytes;
    std::vector<CommPtr> comms;
  };

  std::shared_ptr<Parts> parts_;
  MPI_Request handle_ = MPI_REQUEST_NULL;
};

class MpiCommunicator final : public Communicator {
 public:
  MpiCommunicator(CommPtr comm, int rank, int size)
      : comm_(std::move(comm)), rank_(rank), size_(size) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  RequestOr StartAllGather(std::string_view own) override {
    auto request = Prepare(std::string(own.size() * size_, 0));
    own.copy(request->data() + own.size() * rank_, own.size());
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Iallgather, MPI_IN_PLACE, 0, MPI_BYTE,
                              request->data(), static_cast<int>(own.size()),
                              MPI_BYTE, *comm_, request->handle()));
    return request;
  }

  RequestOr StartAllReduce(std::string values, DType dtype,
                           ReduceOp op) override {
    auto request = Prepare(std::move(values));
    const auto types = MpiTypes();
    MF_RETURN_IF_ERROR(
        MF_MPI(MPI_Iallreduce, MPI_IN_PLACE, request->data(),
               request->size() / static_cast<int>(DTypeSize(dtype)),
               std::ranges::find(types, dtype, &MpiType::dtype)->handle,
               MpiLibrary::Get().OpOf(op), *comm_, request->handle()));
    return request;
  }

  RequestOr StartBroadcast(std::string bytes, int root) override {
    auto request = Prepare(std::move(bytes));
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Ibcast, request->data(), request->size(),
                              MPI_BYTE, root, *comm_, request->handle()));
    return request;
  }

  RequestOr StartDuplicate(std::unique_ptr<Communicator>& copy) override {
    const CommPtr comm(new MPI_Comm(MPI_COMM_NULL), [](MPI_Comm* owned) {
      if (*owned != MPI_COMM_NULL) MF_MPI(MPI_Comm_free, owned).IgnoreError();
      delete owned;
    });
    auto request = std::make_unique<MpiRequest>("", std::vector{comm_, comm});
    MF_RETURN_IF_ERROR(
        MF_MPI(MPI_Comm_idup, *comm_, comm.get(), request->handle()));
    copy = std::make_unique<MpiCommunicator>(comm, rank_, size_);
    return request;
  }

  absl::Status ReturnErrors() override {
    return MF_MPI(MPI_Comm_set_errhandler, *comm_, MPI_ERRORS_RETURN);
  }

  RequestOr StartSend(int to, std::string text) override {
    auto request = Prepare(std::move(text));
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Isend, request->data(), request->size(),
                              MPI_BYTE, to, kMessageTag, *comm_,
                              request->handle()));
    return request;
  }

  // A message is short, so all of it has come once it can be probed.
  absl::StatusOr<std::optional<Message>> Receive() override {
    int has_come = 0;
    MPI_Status envelope;
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Iprobe, MPI_ANY_SOURCE, kMessageTag, *comm_,
                              &has_come, &envelope));
    if (has_come == 0) return std::nullopt;
    int size = 0;
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Get_count, &envelope, MPI_BYTE, &size));
    Message message = {envelope.MPI_SOURCE, std::string(size, 0)};
    MF_RETURN_IF_ERROR(MF_MPI(MPI_Recv, message.text.data(), size, MPI_BYTE,
                              message.from, kMessageTag, *comm_,
                              MPI_STATUS_IGNORE));
    return message;
  }

 private:
  static constexpr int kMessageTag = 0;

  std::unique_ptr<MpiRequest> Prepare(std::string bytes) const {
    return std::make_unique<MpiRequest>(std::move(bytes), std::vector{comm_});
  }

  CommPtr comm_;
  int rank_;
  int size_;
};

}  // namespace

bool BuiltWithMpi() { return true; }

bool MpiIsRunning() {
  int has_started = 0;
  int has_ended = 0;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  return has_started != 0 && has_ended == 0;
}

bool MpiSpeaksPmi() {
#ifdef OPEN_MPI
  return false;
#else
  return true;
#endif
}

absl::StatusOr<std::unique_ptr<Communicator>> JoinMpi(
    std::optional<int64_t> handle, Clock::duration time_limit) {
  mpi_time_limit = time_limit;
  MF_RETURN_IF_ERROR(MpiLibrary::Get().status());
  MPI_Comm comm =
      handle ? MPI_Comm_f2c(static_cast<MPI_Fint>(*handle)) : MPI_COMM_WORLD;
  int rank = 0;
  int size = 0;
  MF_RETURN_IF_ERROR(MF_MPI(MPI_Comm_rank, comm, &rank));
  MF_RETURN_IF_ERROR(MF_MPI(MPI_Comm_size, comm, &size));
  return std::make_unique<MpiCommunicator>(std::make_shared<MPI_Comm>(comm),
                                           rank, size);
}

#undef MF_MPI

}  // namespace mirrorfeed::internal
