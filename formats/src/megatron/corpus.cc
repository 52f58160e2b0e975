#include "formats/src/megatron/corpus.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <map>
#include <string_view>
#include <utility>

#include "base/interface/errors.h"
#include "base/interface/urls.h"
#include "formats/src/common/array_files.h"
#include "formats/src/megatron/corpus_index.h"
#include "formats/src/npy/npy.h"
#include "io/interface/find_files.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// Where the name in `path` ends: a URL may have a query after it.
size_t EndOfName(std::string_view path) {
  const bool has_query = IsUrl(path) && path.starts_with("http");
  return has_query ? std::min(path.find('?'), path.size()) : path.size();
}

std::string WithSuffix(std::string prefix, std::string_view suffix) {
  return prefix.insert(EndOfName(prefix), suffix);
}

// A glob may also stand for prefixes, which are no files. Megatron keeps its
// cache in a folder of that name, so some of them may match as folders.
absl::StatusOr<std::vector<FoundFile>> FindCorpusFiles(
    const std::filesystem::path& folder, const std::string& pattern) {
  Files one = pattern;
  one.folder = folder;
  absl::StatusOr<std::vector<FoundFile>> found = FindFiles(one);
  std::vector<FoundFile> files = found.value_or(std::vector<FoundFile>());
  const size_t folders = std::erase_if(files, [](const FoundFile& file) {
    return !IsUrl(file.path) && IsFolder(file.path);
  });
  if (folders == 0 && !absl::IsNotFound(found.status())) return found;
  one.patterns = {pattern + ".idx"};
  for (FoundFile& index : FindFiles(one).value_or(std::vector<FoundFile>())) {
    if (!std::ranges::binary_search(files, index.path, {}, &FoundFile::path))
      files.insert(
          std::ranges::lower_bound(files, index.path, {}, &FoundFile::path),
          std::move(index));
  }
  if (files.empty()) return found;
  return files;
}

absl::StatusOr<DataFilePtr> OpenPartOfCorpus(const std::string& prefix,
                                             std::string_view suffix,
                                             bool mmap) {
  const std::string path = WithSuffix(prefix, suffix);
  absl::StatusOr<DataFilePtr> file = OpenDataFile({path}, mmap);
  if (!absl::IsNotFound(file.status())) return file;
  const bool is_flat =
      suffix == ".idx" && (PathExists(WithSuffix(prefix, ".bin")) ||
                           StampOfFile(prefix).has_value());
  return absl::NotFoundError(Concat(
      file.status().message(), "; it is part of the corpus ", Redact(prefix),
      is_flat ? ". To read a flat file of tokens, give token_documents its "
                "`end_of_text`"
              : ""));
}

absl::StatusOr<ItemFile> OpenList(const std::string& prefix,
                                  const std::string& name,
                                  const ItemFile& tokens, bool mmap) {
  MF_ASSIGN_OR_RETURN(const DataFilePtr file,
                      OpenPartOfCorpus(prefix, ListSuffix(name), mmap));
  MF_ASSIGN_OR_RETURN(ItemFile list, ItemFile::Of(file, NpyArrayOf(file)));
  if (list.size() == tokens.size()) return list;
  return DataLoss(file->name(), ": it has ", list.size(), " items, but ",
                  tokens.file().name(), " has ", tokens.size(), " tokens");
}

absl::StatusOr<Corpus> OpenCorpus(const std::string& prefix, bool mmap) {
  Corpus corpus;
  MF_ASSIGN_OR_RETURN(corpus.index, OpenPartOfCorpus(prefix, ".idx", mmap));
  const DataFile& file = *corpus.index;
  MF_ASSIGN_OR_RETURN(const CorpusIndex index,
                      Annotate(file.name(), CorpusIndex::Read(file)));
  corpus.documents = index.sequences;
  MF_ASSIGN_OR_RETURN(corpus.offsets,
                      Annotate(file.name(), file.Slice(index.offsets_at(),
                                                       8 * index.sequences)));
  MF_ASSIGN_OR_RETURN(const DataFilePtr bin,
                      OpenPartOfCorpus(prefix, ".bin", mmap));
  // A partial last token shows when the lengths are added up.
  MF_ASSIGN_OR_RETURN(
      ItemFile tokens,
      ItemFile::Of(bin, RowsIn(bin, 0, bin->size() / DTypeSize(index.dtype),
                               {.dtype = index.dtype})));
  corpus.lists = {tokens};
  corpus.names = {std::string(kTokensField)};
  for (const std::string& name : index.lists) {
    MF_ASSIGN_OR_RETURN(ItemFile list, OpenList(prefix, name, tokens, mmap));
    corpus.lists.push_back(std::move(list));
    corpus.names.push_back(name);
  }
  // If a new corpus has taken its place meanwhile, the files may be of both.
  if (!IsUrl(prefix) && StampOfFile(file.found().path) != file.stamp())
    return Annotate(file.name(), FileChanged("been replaced"));
  return corpus;
}

}  // namespace

std::string CorpusPrefix(const std::string& path) {
  const std::string_view name(path.data(), EndOfName(path));
  if (!name.ends_with(".idx") && !name.ends_with(".bin")) return path;
  return std::string(path).erase(name.size() - 4, 4);
}

absl::StatusOr<std::vector<std::string>> FindCorpora(const Files& files) {
  if (files.patterns.empty()) return FindFiles(files).status();
  std::vector<std::string> prefixes;
  // A corpus counts as often as any one of its names does.
  std::map<std::string, int> of_path;
  std::map<std::string, int> of_prefix;
  for (const std::string& pattern : files.patterns) {
    MF_ASSIGN_OR_RETURN(const std::vector<FoundFile> found,
                        FindCorpusFiles(files.folder, pattern));
    for (const FoundFile& file : found) {
      const std::string prefix = CorpusPrefix(file.path);
      if (++of_path[file.path] <= of_prefix[prefix]) continue;
      ++of_prefix[prefix];
      prefixes.push_back(prefix);
    }
  }
  // A glob also matches the files of a corpus's other lists.
  std::erase_if(prefixes, [&](const std::string& path) {
    return path.ends_with(".npy") &&
           of_prefix.contains(path.substr(0, path.rfind('.', path.size() - 5)));
  });
  return prefixes;
}

absl::StatusOr<std::vector<Corpus>> OpenCorpora(
    std::span<const std::string> prefixes, bool mmap) {
  std::vector<FoundFile> files;
  for (const std::string& prefix : prefixes) files.push_back({prefix});
  std::vector<Corpus> corpora(prefixes.size());
  MF_RETURN_IF_ERROR(
      ForEachFile(std::ssize(files), ThreadsToOpen(files), [&](int64_t i) {
        MF_ASSIGN_OR_RETURN(corpora[i], OpenCorpus(prefixes[i], mmap));
        return absl::OkStatus();
      }));
  return corpora;
}

}  // namespace mirrorfeed::internal
