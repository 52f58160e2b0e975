#include "formats/interface/corpus_writer.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <random>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/megatron/corpus.h"
#include "formats/src/megatron/corpus_index.h"
#include "formats/src/megatron/corpus_parts.h"
#include "formats/src/megatron/widen.h"
#include "io/interface/file_lock.h"
#include "io/interface/output_file.h"
#include "io/interface/replace_files.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

absl::Status CheckSavedField(const FieldSpec& field) {
  if (field.name == kTokensField) {
    if (field.shape.size() == 1 && IsInteger(field.dtype))
      return absl::OkStatus();
    return InvalidArgument(
        "field ", field, " must be one document's list of integers",
        field.shape.size() > 1 ? "; leave out the batch" : "");
  }
  if (field.shape.size() != 1 || field.dtype == DType::kString ||
      field.dtype == DType::kBFloat16)
    return InvalidArgument(
        "field ", field,
        " cannot be saved, as only lists of NumPy's numbers with an item for "
        "each token can; to leave it out, select the others");
  if (IsListName(field.name)) return absl::OkStatus();
  return InvalidArgument("field '", Printable(field.name),
                         "' names a file, so it may have only up to 64 "
                         "letters, digits and underscores; rename it");
}

absl::Status CheckCorpusTarget(const CorpusTarget& target,
                               size_t tokens_field) {
  if (IsUrl(target.prefix.native()))
    return InvalidArgument(Redact(target.prefix.native()),
                           ": a corpus is saved to a folder, and not to a URL");
  const std::filesystem::path name = target.prefix.filename();
  if (name.empty() || name == "." || name == "..")
    return InvalidArgument("'", target.prefix.native(),
                           "' is no prefix of files, such as out/web");
  if (target.dtype && target.dtype != DType::kUInt16 &&
      target.dtype != DType::kInt32)
    return InvalidArgument("dtype must be uint16 or int32, got ",
                           *target.dtype);
  // A batch shows best in the tokens.
  MF_RETURN_IF_ERROR(CheckSavedField(target.fields[tokens_field]));
  for (const FieldSpec& field : target.fields)
    MF_RETURN_IF_ERROR(CheckSavedField(field));
  return absl::OkStatus();
}

// Of the corpus that is there now, if any.
std::vector<std::string> ListsOfOlderCorpus(const std::string& prefix) {
  const auto file = DataFile::Open({prefix + ".idx"}, /*mmap=*/true);
  if (!file.ok()) return {};
  return CorpusIndex::Read(**file).value_or(CorpusIndex()).lists;
}

class PartWriter final : public CorpusWriter {
 public:
  // The target's prefix is absolute.
  PartWriter(CorpusTarget target, size_t tokens_field)
      : target_(std::move(target)),
        tokens_field_(tokens_field),
        parts_(target_.prefix.parent_path() /
               Concat(".", target_.prefix.filename().native(), ".parts")),
        part_{FolderOf(target_.worker_index) += ".unfinished"},
        lists_(target_.fields) {
    lists_.erase(lists_.begin() + static_cast<int64_t>(tokens_field));
    part_.size.dtype = target_.dtype.value_or(DType::kUInt16);
  }
  PartWriter(const PartWriter&) = delete;
  PartWriter& operator=(const PartWriter&) = delete;

  ~PartWriter() override {
    if (!lock_) return;
    std::error_code ignored;
    files_.clear();
    std::filesystem::remove_all(part_.folder, ignored);
    // Only if it is empty.
    if (target_.workers == 1) std::filesystem::remove(parts_, ignored);
  }

  absl::Status Start() {
    MF_RETURN_IF_ERROR(CheckMayWrite());
    std::error_code error;
    std::filesystem::create_directories(part_.folder, error);
    MF_RETURN_IF_ERROR(FileError(part_.folder, "make the folder", error));
    std::optional<FileLock> lock = FileLock::Acquire(
        part_.folder / "lock", {}, std::chrono::milliseconds(0));
    if (!lock)
      return FailedPrecondition(
          target_.prefix.native(), ": another process is saving it as worker ",
          target_.worker_index, "; give each its own worker index");
    lock_.emplace(*std::move(lock));
    // An earlier one must not be joined in the place of this.
    const std::filesystem::path earlier = FolderOf(target_.worker_index);
    std::filesystem::remove_all(earlier, error);
    MF_RETURN_IF_ERROR(FileError(earlier, "remove it", error));
    for (const FieldSpec& field : target_.fields) {
      const bool is_tokens = field.name == kTokensField;
      MF_ASSIGN_OR_RETURN(
          OutputFile file,
          OutputFile::Create(is_tokens ? part_.tokens_file()
                                       : part_.file(ListSuffix(field.name))));
      if (!is_tokens)
        MF_RETURN_IF_ERROR(file.WriteItems(std::string(kListHeaderBytes, ' ')));
      files_.push_back(std::move(file));
    }
    MF_ASSIGN_OR_RETURN(files_.emplace_back(),
                        OutputFile::Create(part_.lengths_file()));
    return absl::OkStatus();
  }

  absl::Status Add(std::span<const std::span<const std::byte>> lists) override {
    const auto count_of = [&](size_t field) {
      return std::ssize(lists[field]) / DTypeSize(target_.fields[field].dtype);
    };
    const int64_t count = count_of(tokens_field_);
    if (!std::in_range<int32_t>(count))
      return InvalidArgument("it has ", count, " tokens, which is over 2^31");
    for (size_t field = 0; field < lists.size(); ++field) {
      if (count_of(field) != count)
        return InvalidArgument("field '", target_.fields[field].name, "' has ",
                               count_of(field), " items, but 'tokens' has ",
                               count);
      MF_RETURN_IF_ERROR(field == tokens_field_
                             ? AddTokens(lists[field].data(), count)
                             : files_[field].Write(lists[field]));
    }
    ++part_.size.documents;
    part_.size.tokens += count;
    return files_.back().WriteItems(std::array{static_cast<int32_t>(count)});
  }

  absl::StatusOr<FinishedPart> Finish(
      std::string_view run,
      absl::FunctionRef<bool(std::string_view)> is_same) override {
    for (OutputFile& file : files_) MF_RETURN_IF_ERROR(file.Close());
    part_.run = run;
    MF_RETURN_IF_ERROR(part_.Save());
    MF_RETURN_IF_ERROR(
        RenameDurably(part_.folder, FolderOf(target_.worker_index)));
    lock_.reset();
    FinishedPart finished = {.own = part_.size};
    std::vector<CorpusPart> parts = FindParts(is_same, finished.missing);
    if (!finished.missing.empty()) return finished;
    // Of several that have found them all, one succeeds in this.
    const std::filesystem::path joined =
        parts_ / Concat("joined-", std::random_device()());
    if (absl::Status taken = RenameDurably(parts[0].folder, joined);
        !taken.ok()) {
      if (absl::IsNotFound(taken)) return finished;
      return taken;
    }
    parts[0].folder = joined;
    MF_ASSIGN_OR_RETURN(finished.whole, JoinAndPublish(parts));
    return finished;
  }

 private:
  std::filesystem::path FolderOf(int64_t worker) const {
    return parts_ / Concat(worker, "-of-", target_.workers);
  }

  // The index comes last.
  std::vector<std::string> Suffixes() const {
    std::vector<std::string> suffixes;
    for (const FieldSpec& list : lists_)
      suffixes.push_back(ListSuffix(list.name));
    suffixes.insert(suffixes.end(), {".bin", ".idx"});
    return suffixes;
  }

  absl::Status CheckMayWrite() const {
    for (const std::string& suffix : Suffixes()) {
      const std::string path = target_.prefix.native() + suffix;
      if (IsFolder(path)) return InvalidArgument(path, " is a folder");
      if (!target_.overwrite && PathExists(path))
        return absl::AlreadyExistsError(Concat(
            path, " exists; to replace it, give `overwrite` (--overwrite)"));
    }
    return absl::OkStatus();
  }

  absl::Status AddTokens(const std::byte* tokens, int64_t count) {
    wide_.resize(count);
    if (const std::optional<std::string> misfit = WidenTokens(
            target_.fields[tokens_field_].dtype, tokens, count, wide_.data()))
      return InvalidArgument("the token ", *misfit, " does not fit int32");
    OutputFile& file = files_[tokens_field_];
    if (part_.size.dtype == DType::kInt32) return file.WriteItems(wide_);
    narrow_.assign(wide_.begin(), wide_.end());
    const auto misfit = std::ranges::mismatch(wide_, narrow_).in1;
    if (misfit == wide_.end()) return file.WriteItems(narrow_);
    if (target_.dtype)
      return InvalidArgument("the token ", *misfit, " does not fit uint16");
    MF_RETURN_IF_ERROR(file.Close());
    MF_RETURN_IF_ERROR(part_.WidenTokens());
    MF_ASSIGN_OR_RETURN(file, OutputFile::Extend(part_.tokens_file()));
    return file.WriteItems(wide_);
  }

  std::vector<CorpusPart> FindParts(
      absl::FunctionRef<bool(std::string_view)> is_same,
      std::vector<int64_t>& missing) const {
    // Unlike a look-up, a listing is not answered from NFS's cache.
    std::set<std::filesystem::path> folders;
    for (const FolderEntry& entry : FileSystem::For(parts_.native())
                                        .List(parts_)
                                        .value_or(std::vector<FolderEntry>()))
      folders.insert(parts_ / entry.name);
    std::vector<CorpusPart> parts;
    for (int64_t worker = 0; worker < target_.workers; ++worker) {
      std::optional<CorpusPart> part;
      if (folders.contains(FolderOf(worker)))
        part = CorpusPart::Load(FolderOf(worker));
      if (part && is_same(part->run)) {
        parts.push_back(*std::move(part));
      } else {
        missing.push_back(worker);
      }
    }
    return parts;
  }

  absl::StatusOr<CorpusSize> JoinAndPublish(std::span<CorpusPart> parts) const {
    const std::string prefix = target_.prefix;
    std::error_code ignored;
    absl::StatusOr<CorpusSize> whole = JoinParts(parts, lists_);
    if (!whole.ok() && parts.size() > 1)
      whole = Annotate(
          "joining the parts has failed and used up that of worker 0, so run "
          "worker 0 again",
          whole.status());
    // Megatron cannot map an empty file.
    if (whole.ok() && whole->tokens == 0)
      whole = FailedPrecondition(prefix, ": there is no token to save");
    if (!whole.ok()) {
      std::filesystem::remove_all(parts[0].folder, ignored);
      std::filesystem::remove(parts_, ignored);
      return whole;
    }
    const std::vector<std::string> older = ListsOfOlderCorpus(prefix);
    absl::Status status = CheckMayWrite();
    if (status.ok())
      status = ReplaceFilesTogether(parts[0].folder, prefix, Suffixes());
    if (!status.ok())
      return absl::Status(status.code(),
                          Concat(status.message(), "; the new files are in ",
                                 parts[0].folder.native()));
    for (const std::string& name : older) {
      if (!FindField(lists_, name).ok())
        std::filesystem::remove(prefix + ListSuffix(name), ignored);
    }
    std::filesystem::remove_all(parts_, ignored);
    return whole;
  }

  const CorpusTarget target_;
  const size_t tokens_field_;
  // It holds the folders of all workers.
  const std::filesystem::path parts_;
  CorpusPart part_;
  // The fields but for the tokens.
  ElementSpec lists_;
  // Held as long as the part's folder is this writer's to remove.
  std::optional<FileLock> lock_;
  // One for each field, and then the lengths.
  std::vector<OutputFile> files_;
  std::vector<int32_t> wide_;
  std::vector<uint16_t> narrow_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<CorpusWriter>> CorpusWriter::Create(
    const CorpusTarget& target) {
  MF_ASSIGN_OR_RETURN(const size_t tokens,
                      FindField(target.fields, std::string(kTokensField)));
  CorpusTarget own = target;
  own.prefix = CorpusPrefix(target.prefix);
  MF_RETURN_IF_ERROR(CheckCorpusTarget(own, tokens));
  own.prefix = std::filesystem::absolute(own.prefix);
  auto writer = std::make_unique<PartWriter>(std::move(own), tokens);
  MF_RETURN_IF_ERROR(writer->Start());
  return writer;
}

}  // namespace mirrorfeed::internal
