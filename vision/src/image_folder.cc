#include "vision/interface/image_folder.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "io/interface/file_system.h"
#include "io/interface/for_each_file.h"
#include "io/interface/read_list.h"
#include "mirrorfeed/images.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/read_file.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed {
namespace internal {
namespace {

// It accepts formats that are not decoded too, so that such an image gives an
// error, and does not go missing.
bool HasImageExtension(const std::filesystem::path& file) {
  constexpr std::array kExtensions = {
      ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".avif", ".bmp",
      ".gif", ".heic", ".pgm", ".ppm",  ".tif", ".tiff", ".webp"};
  return std::ranges::count(
             kExtensions, absl::AsciiStrToLower(file.extension().native())) > 0;
}

// Such as .DS_Store, ._photo.jpg, and what archivers and file servers add.
bool IsJunkFile(std::string_view name) {
  return name.starts_with('.') || name == "__MACOSX" || name == "@eaDir";
}

struct Listing {
  // By name, each sorted bytewise.
  std::vector<std::string> folders;
  std::vector<FoundFile> images;
};

absl::StatusOr<Listing> ListFolder(const std::filesystem::path& folder) {
  MF_ASSIGN_OR_RETURN(std::vector<FolderEntry> entries,
                      FileSystem::For(folder.native()).List(folder));
  Listing listing;
  for (auto& [name, type, stamp] : entries) {
    if (IsJunkFile(name)) continue;
    if (type.ok() && *type == FileType::kFolder) {
      listing.folders.push_back(std::move(name));
    } else if (HasImageExtension(name)) {
      listing.images.push_back({std::move(name), stamp});
    } else {
      // A broken link may stand for a class, without which labels would shift.
      MF_RETURN_IF_ERROR(type.status());
    }
  }
  std::ranges::sort(listing.folders);
  std::ranges::sort(listing.images, {}, &FoundFile::path);
  return listing;
}

// Adds the images of a folder, and then those of the folders within it. Their
// paths start at `root`.
absl::Status FindImages(const std::filesystem::path& root,
                        const std::string& folder,
                        std::vector<FoundFile>& images) {
  MF_ASSIGN_OR_RETURN(const Listing listing, ListFolder(root / folder));
  for (const auto& [name, stamp] : listing.images)
    images.push_back({std::string(folder).append("/").append(name), stamp});
  for (const std::string& inner : listing.folders)
    MF_RETURN_IF_ERROR(FindImages(root, Concat(folder, "/", inner), images));
  return absl::OkStatus();
}

class ImageFolderTable final : public Table {
 public:
  explicit ImageFolderTable(std::filesystem::path root)
      : Table(Layout::Make(
            {{"image", DType::kString}, {"label", DType::kInt64}})),
        root_(std::move(root)) {}

  void Add(const FoundFile& image, int64_t label) {
    names_.append(image.path);
    files_.push_back({names_.size(), label});
    versions_.emplace_back();
    if (image.stamp) stamps_.push_back(*image.stamp);
  }

  int64_t size() const { return std::ssize(files_); }
  // Looking at each of millions of files could take minutes.
  std::vector<FoundFile> SomeFiles() const {
    constexpr int64_t kMaxPaths = 4096;
    std::vector<FoundFile> files;
    for (int64_t row = 0; row < size(); row += CeilDivide(size(), kMaxPaths))
      files.push_back(FileOf(row));
    return files;
  }
  uint32_t checksum_of_names() const { return Checksum(names_); }

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    for (int64_t i = 0; i < rows.count; ++i) {
      if (out[0] != nullptr) {
        MF_ASSIGN_OR_RETURN(
            reinterpret_cast<std::string_view*>(out[0])[i],
            ReadContent(FileOf(rows[i]), arena, &versions_[rows[i]]));
      }
      if (out[1] != nullptr)
        reinterpret_cast<int64_t*>(out[1])[i] = files_[rows[i]].label;
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    for (int64_t i = 0; fields[0] && i < rows.count; ++i)
      list.AddWhole(FileOf(rows[i]));
  }

  std::string SourceLocation(int64_t row) const override {
    return Printable(FileOf(row).path);
  }

 private:
  struct File {
    size_t name_end;
    int64_t label;
  };

  FoundFile FileOf(int64_t row) const {
    const size_t start = row == 0 ? 0 : files_[row - 1].name_end;
    return {root_ / names_.substr(start, files_[row].name_end - start),
            stamps_.size() == files_.size() ? std::optional(stamps_[row])
                                            : std::nullopt};
  }

  const std::filesystem::path root_;
  // From the root on, one after another: there may be millions.
  std::string names_;
  std::vector<File> files_;
  // By file, if the listing has told them.
  std::vector<FileStamp> stamps_;
  // By file; see ReadContent.
  mutable std::deque<std::atomic<uint32_t>> versions_;
};

absl::StatusOr<SourceRows> ImageFolderRows(const std::filesystem::path& root) {
  MF_ASSIGN_OR_RETURN(const std::vector<std::string> classes,
                      ImageClasses(root));
  auto table = std::make_shared<ImageFolderTable>(root);
  // A few classes at a time, since a path takes less memory in the table.
  const int64_t threads = IsUrl(root.native()) ? kRequestsInFlight : 1;
  for (int64_t first = 0; first < std::ssize(classes); first += threads) {
    std::vector<std::vector<FoundFile>> images(
        std::min(threads, std::ssize(classes) - first));
    MF_RETURN_IF_ERROR(
        ForEachFile(std::ssize(images), kRequestsInFlight, [&](int64_t i) {
          return FindImages(root, classes[first + i], images[i]);
        }));
    for (int64_t i = 0; i < std::ssize(images); ++i) {
      for (const FoundFile& image : images[i]) table->Add(image, first + i);
    }
  }
  if (table->size() == 0) {
    return absl::NotFoundError(
        Concat("no folder within ", Printable(root.native()),
               " has an image; it needs a folder for each class. For images "
               "with no classes, use list_files and read_file"));
  }
  return SourceRows{
      .table = table,
      .count = table->size(),
      .may_fail = true,
      .workload = {.costly = true},
      .signature = Concat(classes.size(), " classes, file names ",
                          ChecksumText(table->checksum_of_names())),
      .sampled_files = table->SomeFiles(),
      .row_bytes = kUsualFileBytes,
      .reads_whole_files = true};
}

absl::StatusOr<FileInfo> InspectImageFolder(const InspectedFile& folder) {
  const Dataset images = ImageFolder(folder.path);
  if (absl::IsNotFound(images.status())) {
    return absl::NotFoundError(
        Concat(folder.path,
               ": it is a folder, but not one with a folder of images for each "
               "class; inspect one of its files"));
  }
  MF_RETURN_IF_ERROR(images.status());
  MF_ASSIGN_OR_RETURN(std::vector<std::string> classes,
                      ImageClasses(folder.path));
  return FileInfo{.rows = images.cardinality(),
                  .fields = images.element_spec(),
                  .classes = std::move(classes)};
}

StarterItems ImageFolderStarter(const StarterInput& input) {
  return {"image_folder: " + input.path, kStarterGlobalShuffle,
          "map: {fn: decode_image}", "map: {fn: resize, shorter_side: 256}",
          "map: {fn: center_crop, size: 224}"};
}

}  // namespace

Format ImageFolderFormat() {
  return {.name = "image folder",
          .sources = {{"image_folder",
                       "Reads a folder that has one subfolder for each class. "
                       "The field `image` holds a file's bytes, and `label` is "
                       "the index of its class among the sorted subfolders.",
                       {"path"},
                       ImageFolder}},
          .guess = [](const InspectedFile& file) { return file.is_folder; },
          .is_last_guess = true,
          .inspect = InspectImageFolder,
          .starter = ImageFolderStarter};
}

}  // namespace internal

absl::StatusOr<std::vector<std::string>> ImageClasses(
    const std::filesystem::path& path) {
  MF_ASSIGN_OR_RETURN(internal::Listing listing, internal::ListFolder(path));
  return std::move(listing.folders);
}

Dataset ImageFolder(const std::filesystem::path& path) {
  return internal::TableSource("ImageFolder",
                               internal::Printable(path.native()),
                               internal::ImageFolderRows(path));
}

}  // namespace mirrorfeed
