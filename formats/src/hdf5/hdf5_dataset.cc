#include "formats/src/hdf5/hdf5_dataset.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/modules.h"
#include "base/interface/urls.h"
#include "formats/src/common/chunk_values.h"
#include "io/interface/mapped_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

std::array<int64_t, kMirrorfeedHdf5Max> Hdf5IndexOf(const Shape& shape) {
  std::array<int64_t, kMirrorfeedHdf5Max> index = {};
  std::ranges::copy(shape, index.begin());
  return index;
}

}  // namespace

// Serves the reads of some calls, and keeps what it has fetched for them.
class Hdf5Dataset::Caller {
 public:
  explicit Caller(const Hdf5Dataset& dataset)
      : dataset_(dataset),
        is_remote_(!dataset.file().is_addressable() &&
                   IsUrl(dataset.file().found().path)) {}

  absl::Status Call(absl::FunctionRef<int(const MirrorfeedHdf5Call*)> invoke) {
    const MirrorfeedHdf5Call call = {
        .id = dataset_.id_,
        .key = dataset_.key_.c_str(),
        .file_size = dataset_.file().size(),
        .context = this,
        .read =
            [](void* own, int64_t offset, char* out, size_t size) {
              return static_cast<Caller*>(own)->Read(offset, {out, size});
            },
        .set_error =
            [](void* own, const char* message) {
              static_cast<Caller*>(own)->message_ = message;
            }};
    // Each round has more of the file than the one before.
    while (true) {
      const auto code = static_cast<absl::StatusCode>(invoke(&call));
      MF_RETURN_IF_ERROR(failure_);
      if (!missing_) return {code, message_};
      MF_RETURN_IF_ERROR(Fetch(*std::exchange(missing_, std::nullopt)));
    }
  }

 private:
  struct Range {
    int64_t offset;
    int64_t end;
  };
  struct Fetched {
    int64_t offset;
    Buffer bytes;
  };

  bool Read(int64_t offset, std::span<char> out) {
    if (!is_remote_) {
      failure_.Update(CatchExceptions(
          [&] { return ReadStoredBytes(dataset_.file(), offset, out); }));
      return failure_.ok();
    }
    const int64_t end = offset + std::ssize(out);
    for (const auto& [start, bytes] : fetched_) {
      if (offset < start || end > start + bytes.size()) continue;
      std::memcpy(out.data(), bytes.data() + (offset - start), out.size());
      return true;
    }
    if (!missing_) missing_ = {offset, end};
    return false;
  }

  absl::Status Fetch(Range range) {
    // A page of the disk cache. Most files have their headers in the first.
    constexpr int64_t kUnit = int64_t{16} << 10;
    const int64_t offset = range.offset - range.offset % kUnit;
    const int64_t end =
        std::min(RoundUp(range.end, kUnit), dataset_.file().size());
    MF_ASSIGN_OR_RETURN(Buffer bytes, AllocateHost(end - offset));
    MF_RETURN_IF_ERROR(ReadStoredBytes(
        dataset_.file(), offset, std::span(bytes.as<char>(), bytes.size())));
    fetched_.push_back({offset, std::move(bytes)});
    return absl::OkStatus();
  }

  const Hdf5Dataset& dataset_;
  const bool is_remote_;
  std::vector<Fetched> fetched_;
  std::optional<Range> missing_;
  absl::Status failure_;
  std::string message_;
};

absl::StatusOr<std::unique_ptr<const Hdf5Dataset>> Hdf5Dataset::Open(
    const DataFilePtr& file, std::string key) {
  static const auto& module = *new absl::StatusOr<const void*>(
      LoadModule("hdf5", kMirrorfeedHdf5Version,
                 "run scripts/install-format-dependencies and build again"));
  MF_RETURN_IF_ERROR(Annotate("HDF5 files cannot be read", module.status()));
  if (key.find('\0') != std::string::npos)
    return InvalidArgument("a key cannot hold a zero byte");
  // A cold chunk then takes one read, and nothing is held for each file.
  const DataFilePtr source =
      MappedFile::At(file->bytes().bytes.data()) == nullptr
          ? file
          : std::make_shared<DataFile>(
                FoundFile{std::filesystem::absolute(file->found().path),
                          file->stamp()},
                FileBytes());
  return std::make_unique<const Hdf5Dataset>(
      *static_cast<const MirrorfeedHdf5Api*>(*module), source, std::move(key));
}

Hdf5Dataset::Hdf5Dataset(const MirrorfeedHdf5Api& api, DataFilePtr file,
                         std::string key)
    : api_(api),
      id_(api.new_id()),
      file_(std::move(file)),
      key_(std::move(key)) {}

absl::StatusOr<MirrorfeedHdf5Dataset> Hdf5Dataset::Describe() const {
  MirrorfeedHdf5Dataset description = {};
  MF_RETURN_IF_ERROR(Caller(*this).Call([&](const MirrorfeedHdf5Call* call) {
    return api_.describe(call, &description);
  }));
  return description;
}

absl::StatusOr<std::vector<MirrorfeedHdf5Chunk>> Hdf5Dataset::Locate(
    std::span<const Shape> origins) const {
  Caller caller(*this);
  std::vector<MirrorfeedHdf5Chunk> chunks;
  for (const Shape& origin : origins) {
    MirrorfeedHdf5Chunk chunk = {};
    const absl::Status status =
        caller.Call([&](const MirrorfeedHdf5Call* call) {
          return api_.locate(call, Hdf5IndexOf(origin).data(), &chunk);
        });
    // An outage would take as long to meet again.
    if (chunks.empty() || IsStorageFailure(status)) MF_RETURN_IF_ERROR(status);
    if (!status.ok()) break;
    chunks.push_back(chunk);
  }
  return chunks;
}

absl::Status Hdf5Dataset::Read(const Shape& origin, const Shape& shape,
                               const MirrorfeedHdf5Decoders& decoders,
                               char* out) const {
  return Caller(*this).Call([&](const MirrorfeedHdf5Call* call) {
    return api_.read(call, Hdf5IndexOf(origin).data(),
                     Hdf5IndexOf(shape).data(), &decoders, out);
  });
}

absl::StatusOr<std::vector<std::string>> Hdf5Dataset::KeysOfFile(
    size_t most, const char* glob) const {
  struct Listed {
    size_t most;
    std::vector<std::string> keys;
  } listed = {most};
  const MirrorfeedHdf5Listing listing = {
      .glob = glob, .context = &listed, .add = [](void* own, const char* key) {
        auto& [most, keys] = *static_cast<Listed*>(own);
        keys.emplace_back(key);
        return keys.size() < most;
      }};
  MF_RETURN_IF_ERROR(Caller(*this).Call([&](const MirrorfeedHdf5Call* call) {
    listed.keys.clear();
    return api_.list(call, &listing);
  }));
  return std::move(listed.keys);
}

}  // namespace mirrorfeed::internal
