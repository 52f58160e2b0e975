#include "formats/src/tokens/token_files.h"

#include <algorithm>
#include <string_view>

#include "base/interface/errors.h"
#include "formats/interface/signature.h"
#include "formats/src/common/array_files.h"
#include "formats/src/common/stored_array.h"
#include "formats/src/npy/npy.h"
#include "formats/src/tokens/llmc.h"
#include "io/interface/byte_stream.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {
namespace {

absl::StatusOr<Array> BareTokensOf(const DataFilePtr& file,
                                   std::string_view head,
                                   const HeaderlessTokenOptions& options) {
  if (!options.offset)
    MF_RETURN_IF_ERROR(RefuseKnownFormat(head, "tokens", "offset"));
  if (!options.dtype) {
    return InvalidArgument(
        "it has no header that tells the width of its tokens; give `dtype`, "
        "which is usually uint16, or uint32 for a vocabulary over 65,536");
  }
  return RowsOfRecords(file, options.offset.value_or(0),
                       {.dtype = *options.dtype}, options.drop_remainder);
}

absl::StatusOr<Array> NpyTokensOf(const DataFilePtr& file) {
  MF_ASSIGN_OR_RETURN(Array tokens, NpyArrayOf(file));
  MF_ASSIGN_OR_RETURN(const auto def, tokens.def());
  if (def->row_shape.empty() && IsInteger(def->dtype)) return tokens;
  return DataLoss("holds ", def->dtype, def->row_shape.Stacked(def->size()),
                  ", not a vector of integers");
}

}  // namespace

absl::StatusOr<Array> TokensOf(const DataFilePtr& file,
                               const HeaderlessTokenOptions& options) {
  MF_ASSIGN_OR_RETURN(const FileBytes head, file->Slice(0, kHeadBytes));
  if (FormatOf(head.text()) == "npy") return NpyTokensOf(file);
  MF_ASSIGN_OR_RETURN(const std::optional<StoredArray> llmc,
                      ParseLlmcHeader(head.text()));
  if (!llmc) return BareTokensOf(file, head.text(), options);
  const int64_t size = file->size();
  const int64_t bytes =
      std::max<int64_t>(std::min(size, llmc->end()) - llmc->offset, 0);
  Array tokens = RowsIn(file, llmc->offset, bytes / DTypeSize(llmc->dtype),
                        {.dtype = llmc->dtype});
  if (size == llmc->end()) return tokens;
  return WithDamage(
      tokens, DataLoss(file->name(), ": ",
                       size < llmc->end() ? "cut short" : "too long",
                       ": it ends at byte ", size, ", and its ", llmc->shape[0],
                       " tokens at byte ", llmc->end()));
}

}  // namespace mirrorfeed::internal
