#include "mirrorfeed/c_api.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "base/interface/errors.h"
#include "bridges/src/c_mailbox.h"
#include "bridges/src/rank_device.h"
#include "mirrorfeed/dlpack.h"
#include "mirrorfeed/pipeline_file.h"
#include "mirrorfeed/status_macros.h"
#include "mirrorfeed/version.h"

struct mirrorfeed_feed {
  mirrorfeed::MirroredStrategy strategy;
  mirrorfeed::Feed feed;
  CUstream_st* stream;
  std::string saved_position;
};

struct mirrorfeed_step {
  std::shared_ptr<const mirrorfeed::Step> step;
  CUstream_st* stream;
};

namespace mirrorfeed::internal {
namespace {

thread_local std::string last_error;

// The size of the options in the first release, which never changes.
constexpr size_t kFirstOptionsSize =
    offsetof(mirrorfeed_options, position_size) + sizeof(size_t);

// Runs the body of a C function, from which nothing may be thrown.
int ReturnCode(absl::FunctionRef<absl::Status()> body) noexcept {
  const absl::Status status = CatchExceptions(body);
  if (!status.ok()) last_error = std::string(status.message());
  return static_cast<int>(status.code());
}

template <typename T>
absl::Status NotNull(std::string_view name, T* pointer) {
  return pointer != nullptr ? absl::OkStatus()
                            : InvalidArgument(name, " must not be null");
}

// Clears a result first, so that the caller finds null after any error.
template <typename T>
absl::Status ClearResult(std::string_view name, T* result) {
  MF_RETURN_IF_ERROR(NotNull(name, result));
  *result = {};
  return absl::OkStatus();
}

// The caller's header may be older or newer than this library.
absl::StatusOr<mirrorfeed_options> CopyOptions(
    const mirrorfeed_options* given) {
  mirrorfeed_options options = {};
  if (given == nullptr) return options;
  if (given->size < kFirstOptionsSize) {
    return InvalidArgument(
        "options.size must be sizeof(mirrorfeed_options), got ", given->size);
  }
  const std::string_view bytes(reinterpret_cast<const char*>(given),
                               given->size);
  if (bytes.find_first_not_of('\0', sizeof(options)) != bytes.npos) {
    return InvalidArgument("the options set a member that mirrorfeed ",
                           mirrorfeed_version(), " does not have");
  }
  std::memcpy(&options, given, std::min(given->size, sizeof(options)));
  return options;
}

absl::StatusOr<PipelineFile> LoadWithOverrides(
    const char* path, const mirrorfeed_options& options) {
  if (options.override_count > 0)
    MF_RETURN_IF_ERROR(NotNull("options.overrides", options.overrides));
  LoadOptions load;
  for (const char* text :
       std::span(options.overrides, options.override_count)) {
    MF_RETURN_IF_ERROR(NotNull("an override", text));
    load.overrides.emplace_back(text);
  }
  return LoadPipelineFile(path, load);
}

// Makes the file's settings those of the trainer's one replica.
absl::Status ApplyOptions(const mirrorfeed_options& options,
                          PipelineFile& file) {
  if (file.strategy.cores_per_replica != 1) {
    return InvalidArgument("the C API needs cores_per_replica to be 1, got ",
                           file.strategy.cores_per_replica);
  }
  file.strategy.replicas = 1;
  if (options.device != nullptr) file.strategy.devices = {options.device};
  if (options.tensor_parallel != 0)
    file.strategy.tensor_parallel = options.tensor_parallel;
  if (options.context_parallel != 0)
    file.strategy.context_parallel = options.context_parallel;
  if (options.pipeline_parallel != 0)
    file.strategy.pipeline_parallel = options.pipeline_parallel;
  if (options.rank_order != nullptr)
    file.strategy.rank_order = options.rank_order;
  if (options.rank != 0 || options.world_size != 0) {
    if (options.rank < 0 || options.rank >= options.world_size) {
      return InvalidArgument(
          "options.rank must be at least 0 and less than options.world_size, "
          "got ",
          options.rank, " and ", options.world_size);
    }
    if (options.world_size > 1) {
      MF_RETURN_IF_ERROR(
          CheckRankHasDevice(file.strategy.devices, CudaRuntime()));
    }
    file.strategy.workers = options.world_size;
    file.strategy.worker_index = options.rank;
  }
  if (options.position == nullptr && options.position_size == 0)
    return absl::OkStatus();
  MF_RETURN_IF_ERROR(NotNull("options.position", options.position));
  const std::string_view position(static_cast<const char*>(options.position),
                                  options.position_size);
  MF_ASSIGN_OR_RETURN(file.feed.start, Annotate("options.position",
                                                Position::FromBytes(position)));
  return absl::OkStatus();
}

absl::Status OpenFeed(const char* path, const mirrorfeed_options* given,
                      mirrorfeed_feed** result) {
  const absl::Status has_result = ClearResult("feed", result);
  MF_ASSIGN_OR_RETURN(const mirrorfeed_options options, CopyOptions(given));
  // First, so that any other error closes it.
  MF_ASSIGN_OR_RETURN(std::shared_ptr<Mailbox> mailbox,
                      AdoptMailbox(options.mailbox));
  MF_RETURN_IF_ERROR(has_result);
  MF_RETURN_IF_ERROR(NotNull("path", path));
  MF_ASSIGN_OR_RETURN(PipelineFile file, LoadWithOverrides(path, options));
  file.strategy.mailbox = std::move(mailbox);
  MF_RETURN_IF_ERROR(ApplyOptions(options, file));
  MF_ASSIGN_OR_RETURN(MirroredStrategy strategy,
                      MirroredStrategy::Create(file.strategy));
  MF_ASSIGN_OR_RETURN(
      Feed feed, Annotate(path, strategy.Distribute(file.data, file.feed)));
  *result =
      new mirrorfeed_feed{std::move(strategy), std::move(feed), options.stream};
  return absl::OkStatus();
}

absl::StatusOr<std::chrono::steady_clock::time_point> DeadlineAfter(
    double seconds) {
  using std::chrono::steady_clock;
  if (std::isnan(seconds) || seconds < 0)
    return InvalidArgument("seconds must be at least 0, got ", seconds);
  const std::chrono::duration<double> time(seconds);
  // The clock cannot count much further.
  if (time > std::chrono::years(100)) return steady_clock::time_point::max();
  return steady_clock::now() +
         std::chrono::duration_cast<steady_clock::duration>(time);
}

absl::Status TakeStep(mirrorfeed_feed* feed, double seconds,
                      mirrorfeed_step** result) {
  MF_RETURN_IF_ERROR(ClearResult("step", result));
  MF_RETURN_IF_ERROR(NotNull("feed", feed));
  MF_ASSIGN_OR_RETURN(const auto deadline, DeadlineAfter(seconds));
  MF_ASSIGN_OR_RETURN(std::optional<Step> step, feed->feed.Next(deadline));
  if (step.has_value()) {
    *result = new mirrorfeed_step{std::make_shared<Step>(*std::move(step)),
                                  feed->stream};
  }
  return absl::OkStatus();
}

absl::Status SavePosition(mirrorfeed_feed* feed, const void** bytes,
                          size_t* size) {
  MF_RETURN_IF_ERROR(ClearResult("position", bytes));
  MF_RETURN_IF_ERROR(ClearResult("position_size", size));
  MF_RETURN_IF_ERROR(NotNull("feed", feed));
  MF_ASSIGN_OR_RETURN(const Position position,
                      feed->strategy.GatherPosition(feed->feed.position()));
  MF_ASSIGN_OR_RETURN(feed->saved_position, position.ToBytes());
  *bytes = feed->saved_position.data();
  *size = feed->saved_position.size();
  return absl::OkStatus();
}

template <typename Managed, typename Export>
absl::Status ExportField(const mirrorfeed_step* step, const char* field,
                         Export to_dlpack, Managed** result) {
  MF_RETURN_IF_ERROR(ClearResult("tensor", result));
  MF_RETURN_IF_ERROR(NotNull("step", step));
  MF_RETURN_IF_ERROR(NotNull("field", field));
  MF_ASSIGN_OR_RETURN(auto tensor,
                      to_dlpack(step->step, step->step->replica(0), field,
                                step->stream, CopyPolicy::kIfNeeded));
  *result = tensor.release();
  return absl::OkStatus();
}

absl::Status FindParallelRank(const mirrorfeed_feed* feed, const char* axis,
                              int64_t* rank, int64_t* size) {
  MF_RETURN_IF_ERROR(ClearResult("rank", rank));
  MF_RETURN_IF_ERROR(ClearResult("size", size));
  MF_RETURN_IF_ERROR(NotNull("feed", feed));
  MF_RETURN_IF_ERROR(NotNull("axis", axis));
  const ParallelRanks& ranks = feed->strategy.ranks();
  for (const auto& [name, place] :
       {std::pair("dp", ranks.data), std::pair("tp", ranks.tensor),
        std::pair("cp", ranks.context), std::pair("pp", ranks.pipeline)}) {
    if (std::string_view(axis) != name) continue;
    *rank = place.rank;
    *size = place.size;
    return absl::OkStatus();
  }
  return InvalidArgument("the axis must be dp, tp, cp or pp, got '", axis, "'");
}

// -1, with a last error, if it throws.
int64_t CountOf(const mirrorfeed_step* step,
                int64_t (Replica::*count)() const) {
  int64_t result = -1;
  ReturnCode([&] {
    result = (step->step->replica(0).*count)();
    return absl::OkStatus();
  });
  return result;
}

const char* TextAt(const std::vector<std::string>& texts, size_t index) {
  return index < texts.size() ? texts[index].c_str() : nullptr;
}

}  // namespace

// Names with C linkage are the same in any namespace.
extern "C" {

const char* mirrorfeed_last_error() { return last_error.c_str(); }

const char* mirrorfeed_version() {
  static const std::string version =
      absl::StrCat(MIRRORFEED_VERSION_MAJOR, ".", MIRRORFEED_VERSION_MINOR, ".",
                   MIRRORFEED_VERSION_PATCH);
  return version.c_str();
}

int mirrorfeed_feed_open(const char* path, const mirrorfeed_options* options,
                         mirrorfeed_feed** feed) {
  return ReturnCode([&] { return OpenFeed(path, options, feed); });
}

void mirrorfeed_feed_close(mirrorfeed_feed* feed) { delete feed; }

const char* mirrorfeed_feed_warning(const mirrorfeed_feed* feed, size_t index) {
  return feed != nullptr ? TextAt(feed->feed.plan().warnings, index) : nullptr;
}

const char* mirrorfeed_feed_field(const mirrorfeed_feed* feed, size_t index) {
  return feed != nullptr ? TextAt(feed->feed.plan().tensors, index) : nullptr;
}

int mirrorfeed_feed_parallel_rank(const mirrorfeed_feed* feed, const char* axis,
                                  int64_t* rank, int64_t* size) {
  return ReturnCode([&] { return FindParallelRank(feed, axis, rank, size); });
}

int mirrorfeed_feed_next(mirrorfeed_feed* feed, mirrorfeed_step** step) {
  return mirrorfeed_feed_next_within(
      feed, std::numeric_limits<double>::infinity(), step);
}

int mirrorfeed_feed_next_within(mirrorfeed_feed* feed, double seconds,
                                mirrorfeed_step** step) {
  return ReturnCode([&] { return TakeStep(feed, seconds, step); });
}

void mirrorfeed_feed_cancel(mirrorfeed_feed* feed) {
  if (feed != nullptr) feed->feed.Cancel();
}

int mirrorfeed_feed_skip(mirrorfeed_feed* feed, int64_t steps) {
  return ReturnCode([&] {
    MF_RETURN_IF_ERROR(NotNull("feed", feed));
    return feed->feed.Skip(steps);
  });
}

int64_t mirrorfeed_feed_taken(const mirrorfeed_feed* feed, size_t index) {
  int64_t count = -1;
  ReturnCode([&] {
    MF_RETURN_IF_ERROR(NotNull("feed", feed));
    const std::vector<int64_t> taken = feed->feed.position().taken();
    if (index < taken.size()) count = taken[index];
    return absl::OkStatus();
  });
  return count;
}

int mirrorfeed_feed_save(mirrorfeed_feed* feed, const void** position,
                         size_t* position_size) {
  return ReturnCode(
      [&] { return SavePosition(feed, position, position_size); });
}

int64_t mirrorfeed_step_epoch(const mirrorfeed_step* step) {
  return step->step->epoch();
}

int64_t mirrorfeed_step_index(const mirrorfeed_step* step) {
  return step->step->index();
}

int64_t mirrorfeed_step_rows(const mirrorfeed_step* step) {
  return step->step->replica(0).rows();
}

int64_t mirrorfeed_step_global_rows(const mirrorfeed_step* step) {
  return CountOf(step, &Replica::global_rows);
}

int64_t mirrorfeed_step_loss_tokens(const mirrorfeed_step* step) {
  return CountOf(step, &Replica::loss_tokens);
}

int64_t mirrorfeed_step_global_loss_tokens(const mirrorfeed_step* step) {
  return CountOf(step, &Replica::global_loss_tokens);
}

int64_t mirrorfeed_step_max_seqlen(const mirrorfeed_step* step) {
  return CountOf(step, &Replica::max_seqlen);
}

int mirrorfeed_step_tensor(const mirrorfeed_step* step, const char* field,
                           DLManagedTensor** tensor) {
  return ReturnCode([&] { return ExportField(step, field, ToDLPack, tensor); });
}

int mirrorfeed_step_versioned_tensor(const mirrorfeed_step* step,
                                     const char* field,
                                     DLManagedTensorVersioned** tensor) {
  return ReturnCode(
      [&] { return ExportField(step, field, ToVersionedDLPack, tensor); });
}

void mirrorfeed_step_release(mirrorfeed_step* step) { delete step; }

}  // extern "C"
}  // namespace mirrorfeed::internal
