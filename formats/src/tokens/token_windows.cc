#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "formats/src/common/array_files.h"
#include "formats/src/tokens/token_files.h"
#include "io/interface/find_files.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/prefetch.h"
#include "kernels/interface/simd.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/sources/table_source.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed {
namespace internal {
namespace {

template <typename Token>
constexpr bool kAlwaysFits =
    std::in_range<int32_t>(std::numeric_limits<Token>::max());

// Its rows are windows with one token more than an element has.
template <typename Token>
class TokenTable final : public Table {
 public:
  TokenTable(std::shared_ptr<const ArrayDef> windows, int64_t length)
      : Table(Layout::Make({{"inputs", DType::kInt32, {length}},
                            {"targets", DType::kInt32, {length}}})),
        windows_(std::move(windows)),
        length_(length) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    std::vector<int64_t> numbers(rows.count);
    rows.Expand(numbers.data());
    std::vector<std::byte> copy;
    // Not as far as a gather, since it writes four times what it reads.
    const int64_t ahead = RowsAhead((length_ + 1) * int64_t{sizeof(Token)}) / 2;
    for (int64_t i = 0; i < rows.count; ++i) {
      const ArrayDef::Row row = windows_->Locate(numbers[i]);
      const ArrayPiece* const piece = row.piece;
      const std::byte* tokens = row.first_value();
      if (tokens == nullptr) {
        MF_RETURN_IF_ERROR(piece->damage);
        copy.resize((length_ + 1) * sizeof(Token));
        MF_RETURN_IF_ERROR(windows_->Copy(row, copy.data(), arena.pool()));
        tokens = copy.data();
      } else if (const Prefetch* const prefetch = PrefetchScope::WithCopies()) {
        tokens = prefetch->Redirect(tokens, (length_ + 1) * sizeof(Token));
      }
      if (const std::optional<Token> misfit = FirstMisfit(tokens)) {
        windows_->MarkRead(piece);
        const std::string file = FileOf(row);
        return DataLoss(file, file.empty() ? "" : ": ", "window ", numbers[i],
                        " holds the token ", *misfit,
                        ", which does not fit int32; is the dtype right?");
      }
      const std::byte* const later =
          windows_->Locate(numbers[std::min(i + ahead, rows.count - 1)])
              .first_value();
      const auto place = [&](std::byte* field) {
        return field != nullptr
                   ? reinterpret_cast<int32_t*>(field) + i * length_
                   : nullptr;
      };
      Widen(tokens, later != nullptr ? later : tokens, place(out[0]),
            place(out[1]));
      windows_->MarkRead(piece);
    }
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    if (fields[0] || fields[1]) windows_->ListReads(rows, list);
  }

  std::string SourceLocation(int64_t number) const override {
    const ArrayDef::Row row = windows_->Locate(number);
    const std::string file = FileOf(row);
    if (file.empty()) return {};
    return Concat(file, ", at token ", row.offset / int64_t{sizeof(Token)});
  }

 private:
  // Empty for one that has been read into memory.
  static std::string FileOf(const ArrayDef::Row& row) {
    if (row.piece->file != nullptr) return row.piece->file->name();
    const MappedFilePtr file = MappedFile::At(row.first_value());
    return file != nullptr ? file->path().native() : "";
  }

  std::optional<Token> FirstMisfit(const std::byte* tokens) const {
    if constexpr (!kAlwaysFits<Token>) {
      const auto token = [tokens](int64_t i) {
        return Load<Token>(tokens + i * sizeof(Token));
      };
      int64_t misfits = 0;
      RunVectorized([&misfits, token, length = length_] {
        int64_t count = 0;
        for (int64_t i = 0; i <= length; ++i)
          count += std::in_range<int32_t>(token(i)) ? 0 : 1;
        misfits = count;
      });
      for (int64_t i = 0; misfits > 0 && i <= length_; ++i) {
        if (!std::in_range<int32_t>(token(i))) return token(i);
      }
    }
    return std::nullopt;
  }

  static void WidenRun(const std::byte* __restrict tokens, int64_t count,
                       int32_t* __restrict out) {
    for (int64_t i = 0; i < count; ++i)
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): tokens, not text.
      out[i] = static_cast<int32_t>(Load<Token>(tokens + i * sizeof(Token)));
  }

  // It asks for a `later` window a line at a time, since asking for all at once
  // would hold up the stores.
  void Widen(const std::byte* tokens, const std::byte* later, int32_t* inputs,
             int32_t* targets) const {
    RunWidest([=, length = length_] {
      constexpr int64_t kLineTokens = kCacheLine / sizeof(Token);
      const auto widen = [=](int64_t first, int64_t count) {
        const std::byte* const from = tokens + first * sizeof(Token);
        PrefetchLine(later + first * sizeof(Token));
        if (inputs != nullptr) WidenRun(from, count, inputs + first);
        if (targets != nullptr)
          WidenRun(from + sizeof(Token), count, targets + first);
      };
      int64_t first = 0;
      for (; first + kLineTokens <= length; first += kLineTokens)
        widen(first, kLineTokens);
      widen(first, length - first);
    });
  }

  std::shared_ptr<const ArrayDef> windows_;
  int64_t length_;
};

absl::StatusOr<SourceRows> TokenRows(const Files& files,
                                     const TokenOptions& options) {
  const int64_t stride = options.stride.value_or(options.length);
  if (options.length < 1 || stride < 1)
    return InvalidArgument("length and stride must be at least 1");
  if (options.dtype && !IsInteger(*options.dtype))
    return InvalidArgument("dtype must be an integer, got ", *options.dtype);
  MF_ASSIGN_OR_RETURN(std::vector<FoundFile> found, FindFiles(files));
  MF_ASSIGN_OR_RETURN(
      const Array tokens,
      JoinFiles(found, files.mmap, [&](const DataFilePtr& file) {
        return TokensOf(
            file, {options.dtype, options.offset, options.drop_remainder});
      }));
  MF_ASSIGN_OR_RETURN(
      const auto windows,
      tokens.Windows(0, SaturatingAdd(options.length, 1), stride).def());
  SourceRows rows = {
      .count = windows->size(),
      .mapped = {windows->mapped},
      .signature = Concat("stride ", stride),
      .files = std::move(found),
      .arrays = {windows},
      .windows = {{"inputs", windows.get()}, {"targets", windows.get()}},
      // Otherwise they share just one token, as a target and as an input.
      .overlapping_field = stride < options.length ? "inputs" : "",
      .row_bytes = SaturatingMultiply(stride, DTypeSize(windows->dtype))};
  VisitNumeric(windows->dtype, [&]<typename Token>(Token) {
    if constexpr (std::is_integral_v<Token>) {
      rows.table = std::make_shared<TokenTable<Token>>(windows, options.length);
      rows.may_fail = windows->is_damaged() || !kAlwaysFits<Token>;
    }
  });
  return rows;
}

}  // namespace
}  // namespace internal

Dataset TokenWindows(const Files& files, const TokenOptions& options) {
  return internal::TableSource(
      "TokenWindows",
      internal::Concat(internal::Describe(files), ", length ", options.length,
                       ", stride ", options.stride.value_or(options.length)),
      internal::TokenRows(files, options));
}

}  // namespace mirrorfeed
