#include "io/interface/output_file.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/interface/buffer.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "base/interface/whole_file.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kOutputBufferBytes = int64_t{1} << 20;

}  // namespace

absl::StatusOr<OutputFile> OutputFile::Open(const std::filesystem::path& path,
                                            const char* mode) {
  OutputFile file;
  file.path_ = path;
  file.buffer_.resize(kOutputBufferBytes);
  file.stream_ = Stream(std::fopen(path.c_str(), mode), std::fclose);
  if (file.stream_ == nullptr ||
      std::setvbuf(file.stream_.get(), file.buffer_.data(), _IOFBF,
                   file.buffer_.size()) != 0 ||
      std::fseek(file.stream_.get(), 0, SEEK_END) != 0)
    return file.Failure();
  return file;
}

absl::StatusOr<OutputFile> OutputFile::Create(
    const std::filesystem::path& path) {
  return Open(path, "we");
}

absl::StatusOr<OutputFile> OutputFile::Extend(
    const std::filesystem::path& path) {
  return Open(path, "r+e");
}

absl::Status OutputFile::Write(std::span<const std::byte> bytes) {
  return bytes.empty() ||
                 std::fwrite(bytes.data(), bytes.size(), 1, stream_.get()) == 1
             ? absl::OkStatus()
             : Failure();
}

absl::Status OutputFile::Rewind() {
  return std::fseek(stream_.get(), 0, SEEK_SET) == 0 ? absl::OkStatus()
                                                     : Failure();
}

absl::Status OutputFile::Close() {
  return std::fflush(stream_.get()) == 0 && fsync(fileno(stream_.get())) == 0 &&
                 std::fclose(stream_.release()) == 0
             ? absl::OkStatus()
             : Failure();
}

absl::Status OutputFile::Failure() const {
  return FileError(path_, "write", {errno, std::generic_category()});
}

absl::Status ReadInPieces(
    const std::filesystem::path& path, int64_t offset, int64_t count,
    absl::FunctionRef<absl::Status(std::span<const std::byte>)> take) {
  MF_ASSIGN_OR_RETURN(const FilePtr file,
                      Annotate(path.native(), OpenFile(path.native())));
  const int64_t end = offset + count;
  if (file->size() != end)
    return DataLoss(path.native(), ": it has ", file->size(), " bytes, but ",
                    end, " were written");
  file->AdviseSequential();
  MF_ASSIGN_OR_RETURN(const Buffer buffer, AllocateHost(kOutputBufferBytes));
  for (; offset < end; offset += buffer.size()) {
    if (StopScope::Current().stop_requested())
      return absl::CancelledError("cancelled");
    const std::span piece(buffer.as<char>(),
                          std::min(buffer.size(), end - offset));
    MF_RETURN_IF_ERROR(
        Annotate(path.native(), ReadExactly(*file, offset, piece)));
    MF_RETURN_IF_ERROR(take(std::as_bytes(piece)));
  }
  return absl::OkStatus();
}

absl::Status FileError(const std::filesystem::path& path, const char* action,
                       const std::error_code& error) {
  if (!error) return absl::OkStatus();
  return Annotate(path.native(), absl::ErrnoToStatus(
                                     error.value(), Concat("cannot ", action)));
}

absl::Status RenameDurably(const std::filesystem::path& from,
                           const std::filesystem::path& to) {
  std::error_code error;
  std::filesystem::rename(from, to, error);
  MF_RETURN_IF_ERROR(FileError(to, "write", error));
  SyncFolder(to.parent_path());
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
