// Makes a source of a RecordParser. Globs, decompression, reading ahead,
// sharding by file, indexes for GlobalShuffle and saved states come with it.
// (A format whose rows have random access makes a SourceRows instead, for
// TableSource in runtime/interface/sources/table_source.h.)

#ifndef MIRRORFEED_FORMATS_COMMON_RECORD_SOURCE_H_
#define MIRRORFEED_FORMATS_COMMON_RECORD_SOURCE_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "formats/interface/builder.h"
#include "formats/src/common/record_parser.h"
#include "formats/src/common/record_table.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/files.h"

namespace mirrorfeed::internal {

// `name` is that of the stage, such as "TextLines". Saved states hold it, so it
// must never change. An error in `parser` becomes the dataset's status.
Dataset RecordSource(std::string name, const Files& files,
                     const ParserOr& parser, const RecordOptions& options);

// The same, for a parser that depends on what the files hold.
using ParserFactory = absl::FunctionRef<ParserOr(std::span<const RecordFile>)>;
Dataset RecordSourceFor(std::string name, const Files& files,
                        ParserFactory make_parser,
                        const RecordOptions& options);

// The arguments that all record sources have in pipeline files: files,
// compression, index_folder and mmap.
struct RecordArguments {
  static constexpr char kSummary[] =
      " `files` is a name, a glob or a list of them, and is read in order. If "
      "`compression` is not given, each file's extension decides it. "
      "`index_folder` stores the record indexes, which otherwise go in the "
      "user's cache.";

  // With a format's `own` after the first.
  static std::vector<ArgumentSpec> Specs(std::vector<ArgumentSpec> own);
  static RecordArguments From(const ArgumentValues& values);

  Files files;
  RecordOptions options;
};

// Declares a record source for pipeline files. `lambda` takes a Files and a
// RecordOptions, and then the format's own arguments, which have these `names`.
template <typename Lambda>
SourceBuilder RecordSourceBuilder(std::string name, const std::string& summary,
                                  std::vector<std::string> names,
                                  Lambda lambda) {
  SourceBuilder builder(std::move(name), summary + RecordArguments::kSummary);
  [&]<typename... Types>(
      Dataset (*make)(const Files&, const RecordOptions&, Types...)) {
    const ArgumentList<Types...> own(std::move(names));
    builder.arguments = RecordArguments::Specs(own.specs());
    builder.build = [own, make](const ArgumentValues& values) {
      const RecordArguments shared = RecordArguments::From(values);
      return own.Call(make, values, shared.files, shared.options);
    };
  }(+lambda);
  return builder;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_RECORD_SOURCE_H_
