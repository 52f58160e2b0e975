#include "io/interface/file_bytes.h"

#include <utility>

#include "base/interface/errors.h"
#include "io/interface/file_monitor.h"
#include "io/interface/mapped_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<FileBytes> ReadWhole(const InputFile& file) {
  MF_ASSIGN_OR_RETURN(Buffer buffer, AllocateHost(file.size()));
  MF_ASSIGN_OR_RETURN(
      const int64_t count,
      file.Read(0, std::span(buffer.as<char>(), buffer.size())));
  MF_RETURN_IF_ERROR(file.CheckUnchanged());
  if (count < file.size()) return FileChanged("shrunk");
  return FileBytes::Own(std::move(buffer));
}

}  // namespace

FileBytes FileBytes::Own(Buffer buffer) {
  auto owner = std::make_shared<const Buffer>(std::move(buffer));
  return {std::span(owner->data(), owner->size()), owner};
}

absl::Status FileBytes::CheckUnchanged() const {
  const MappedFilePtr file = MappedFile::At(bytes.data());
  return file != nullptr ? file->CheckUnchanged() : absl::OkStatus();
}

absl::StatusOr<FileBytes> MapFile(const std::filesystem::path& path,
                                  bool mmap) {
  MF_ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  return MapFile(file, path, mmap);
}

absl::StatusOr<FileBytes> MapFile(const InputFile& file,
                                  const std::filesystem::path& path,
                                  bool mmap) {
  if (file.size() == 0) return FileBytes();
  if (!mmap) return ReadWhole(file);
  MF_ASSIGN_OR_RETURN(const MappedFilePtr mapped, MappedFile::Map(file, path));
  return FileBytes{mapped->bytes(), mapped};
}

absl::StatusOr<FileBytes> MapToParse(const std::filesystem::path& path,
                                     bool mmap) {
  MF_ASSIGN_OR_RETURN(const InputFile file,
                      Annotate(path.native(), InputFile::Open(path)));
  MF_RETURN_IF_ERROR(FileMonitor::CheckOpenedInScope(path, file.stamp()));
  return Annotate(path.native(), MapFile(file, path, mmap));
}

}  // namespace mirrorfeed::internal
