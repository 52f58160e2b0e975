#include "mirrorfeed/megatron.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "formats/src/megatron/corpus.h"
#include "formats/src/megatron/numpy_compat.h"
#include "formats/src/megatron/sample_table.h"
#include "io/interface/find_files.h"
#include "io/interface/for_each_file.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed {
namespace internal {
namespace {

absl::Status CheckDataPath(const DataPath& path) {
  const int64_t count = std::ssize(path.corpora);
  if (count < 1 || count > BlendOrder::kMaxCorpora)
    return InvalidArgument("data_path must name from 1 to ",
                           BlendOrder::kMaxCorpora, " corpora");
  if (!path.weights.empty() && path.weights.size() != path.corpora.size())
    return InvalidArgument("data_path has ", count, " corpora, but ",
                           path.weights.size(), " weights");
  if (std::ranges::all_of(Normalized(path.weights),
                          [](double share) { return share > 0; }) &&
      std::ranges::all_of(path.weights, [](double each) { return each > 0; }))
    return absl::OkStatus();
  return InvalidArgument("the weights of data_path must be finite and above 0");
}

absl::Status CheckMegatronOptions(const MegatronOptions& options) {
  if (options.length < 1 ||
      options.length > std::numeric_limits<int32_t>::max())
    return InvalidArgument("length must be from 1 to 2^31 - 1, got ",
                           options.length);
  // Doubles must hold it exactly.
  if (options.samples < 1 || options.samples > int64_t{1} << 53)
    return InvalidArgument("samples must be from 1 to 2^53, got ",
                           options.samples);
  if (!std::in_range<uint32_t>(options.seed))
    return InvalidArgument("seed must be from 0 to 2^32 - 1, got ",
                           options.seed);
  return absl::OkStatus();
}

// Where the part starts and ends, as fractions of a corpus.
absl::StatusOr<std::pair<double, double>> BoundsOfPart(
    const MegatronOptions& options) {
  constexpr size_t kParts = 3;
  std::vector<double> shares = options.split;
  if (shares.size() > kParts || !std::ranges::all_of(shares, [](double share) {
        return share >= 0 && std::isfinite(share);
      }))
    return InvalidArgument(
        "split must have up to three shares, none of them negative");
  shares.resize(kParts);
  shares = Normalized(std::move(shares));
  const auto part = static_cast<size_t>(options.part);
  if (part >= kParts || !(shares[part] > 0))
    return InvalidArgument("split gives no share to this part");
  double start = 0;
  for (size_t i = 0; i < part; ++i) start += shares[i];
  return std::pair(start, start + shares[part]);
}

// `shares` is empty unless the corpora are blended by weights.
absl::StatusOr<std::vector<SampleOrder>> OrdersOfCorpora(
    const Documents& documents, int64_t corpora, std::span<const double> shares,
    const MegatronOptions& options) {
  MF_ASSIGN_OR_RETURN(const auto bounds, BoundsOfPart(options));
  const auto samples_of = [&](int64_t corpus) -> std::optional<int64_t> {
    if (shares.empty())
      return corpora == 1 ? std::optional(options.samples) : std::nullopt;
    constexpr double kSurplus = 0.005;
    return static_cast<int64_t>(std::ceil(
        std::ceil(static_cast<double>(options.samples) * shares[corpus]) *
        (1 + kSurplus)));
  };
  std::vector<SampleOrder> orders(corpora);
  const auto build = [&](int64_t corpus) {
    const int64_t start = documents.start_of(corpus);
    const auto size =
        static_cast<double>(documents.start_of(corpus + 1) - start);
    // Halves round to even.
    MF_ASSIGN_OR_RETURN(
        orders[corpus],
        SampleOrder::Of(documents.lengths(),
                        {.first = start + std::llrint(bounds.first * size),
                         .end = start + std::llrint(bounds.second * size),
                         .length = options.length,
                         .samples = samples_of(corpus),
                         .seed = static_cast<uint32_t>(options.seed)}));
    return absl::OkStatus();
  };
  MF_RETURN_IF_ERROR(ForEachFile(
      corpora, static_cast<int>(std::thread::hardware_concurrency()),
      [&](int64_t i) { return Annotate(documents.name_of(i), build(i)); }));
  return orders;
}

// The weights of corpora that the user gave none.
absl::StatusOr<std::vector<double>> SizesAsWeights(
    std::span<const SampleOrder> orders, int64_t samples) {
  std::vector<double> sizes;
  int64_t total = 0;
  for (const SampleOrder& order : orders) {
    sizes.push_back(static_cast<double>(order.size()));
    total += order.size();
  }
  if (samples <= total) return sizes;
  return InvalidArgument("corpora without weights give one epoch, which is ",
                         total, " samples and not ", samples,
                         "; give each a weight");
}

// All that the order depends on, but for the data. Saved states hold it.
std::string MegatronSignature(const DataPath& path,
                              const MegatronOptions& options) {
  const auto [start, end] = *BoundsOfPart(options);
  std::string weights;
  for (const double weight : Normalized(path.weights))
    absl::StrAppendFormat(&weights, "%a ", weight);
  return absl::StrFormat("%d samples, seed %d, part %.17g to %.17g, weights %s",
                         options.samples, options.seed, start, end,
                         ChecksumText(Checksum(weights)));
}

absl::StatusOr<SourceRows> MegatronRows(const DataPath& path,
                                        const MegatronOptions& options) {
  MF_RETURN_IF_ERROR(CheckDataPath(path));
  MF_RETURN_IF_ERROR(CheckMegatronOptions(options));
  std::vector<std::string> prefixes;
  for (const auto& corpus : path.corpora)
    prefixes.push_back(CorpusPrefix(corpus));
  MF_ASSIGN_OR_RETURN(std::vector<Corpus> corpora,
                      OpenCorpora(prefixes, options.mmap));
  const int64_t width = corpora[0].tokens().width();
  MegatronSamples samples = {.length = options.length};
  MF_ASSIGN_OR_RETURN(samples.documents, Documents::Of(std::move(corpora)));
  std::vector<double> weights = Normalized(path.weights);
  MF_ASSIGN_OR_RETURN(samples.orders,
                      OrdersOfCorpora(*samples.documents, std::ssize(prefixes),
                                      weights, options));
  if (prefixes.size() > 1) {
    if (weights.empty()) {
      MF_ASSIGN_OR_RETURN(weights,
                          SizesAsWeights(samples.orders, options.samples));
    }
    // Megatron divides them once more, which decides ties.
    MF_ASSIGN_OR_RETURN(samples.blend,
                        BlendOrder::Of(Normalized(weights), options.samples));
  }
  SourceRows rows = samples.documents->RowsWithoutTable();
  MF_ASSIGN_OR_RETURN(rows.table, MakeSampleTable(std::move(samples)));
  rows.count = options.samples;
  rows.signature = MegatronSignature(path, options);
  rows.row_bytes = options.length * width;
  return rows;
}

}  // namespace
}  // namespace internal

Dataset Megatron(const DataPath& data_path, const MegatronOptions& options) {
  Files files;
  for (const auto& corpus : data_path.corpora) files.patterns.push_back(corpus);
  return internal::TableSource(
      "Megatron",
      internal::Concat(internal::Describe(files), ", length ", options.length,
                       ", ", options.samples, " samples, seed ", options.seed),
      internal::MegatronRows(data_path, options));
}

}  // namespace mirrorfeed
