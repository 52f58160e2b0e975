// Only its header is needed then.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/function.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/functions/value_ops.h"

static_assert(XXH_VERSION_NUMBER >= 800,
              "XXH3's results are fixed from 0.8 on");

namespace mirrorfeed {
namespace internal {
namespace {

// Room for any 64-bit integer.
using Digits = std::array<char, 20>;

// An integer is hashed as its text, so that a column has the same buckets
// whether a file has it as numbers or as strings.
template <typename T>
std::string_view KeyOf(T value, [[maybe_unused]] Digits& digits) {
  if constexpr (std::is_integral_v<T>) {
    return {digits.data(),
            std::to_chars(digits.begin(), digits.end(), value).ptr};
  } else {
    return value;
  }
}

// Inlined, its cases for long keys would make GCC warn of reads past `Digits`.
[[gnu::noinline]] uint64_t HashOfKey(std::string_view key) {
  return XXH3_64bits(key.data(), key.size());
}

class Bucketing {
 public:
  Bucketing(std::vector<int64_t> buckets, std::optional<std::string> mask)
      : buckets_(std::move(buckets)), mask_(std::move(mask)) {}

  absl::StatusOr<Binding> operator()(const FieldSpec& field) const {
    MF_RETURN_IF_ERROR(CheckBuckets(field));
    absl::StatusOr<Binding> binding =
        InvalidArgument("field ", field, " holds neither strings nor integers");
    if (field.dtype == DType::kString) binding = Bind<std::string_view>(field);
    VisitNumeric(field.dtype, [&]<typename T>(T) {
      if constexpr (std::is_integral_v<T>) binding = Bind<T>(field);
    });
    return binding;
  }

 private:
  absl::Status CheckBuckets(const FieldSpec& field) const {
    const int64_t least = mask_ ? 2 : 1;
    for (const int64_t count : buckets_) {
      if (count >= least) continue;
      return InvalidArgument("num_buckets must be at least ", least,
                             mask_ ? " with a mask_value" : "", ", got ",
                             count);
    }
    if (buckets_.size() == 1 || (!buckets_.empty() && !field.shape.empty() &&
                                 field.shape.back() == std::ssize(buckets_)))
      return absl::OkStatus();
    return InvalidArgument(
        "num_buckets needs one entry, or one for each place on the last axis "
        "of ",
        field, ", but has ", buckets_.size());
  }

  template <typename T>
  absl::StatusOr<Binding> Bind(const FieldSpec& field) const {
    if constexpr (std::is_integral_v<T>) {
      T value = 0;
      Digits digits;
      if (mask_)
        std::from_chars(mask_->data(), mask_->data() + mask_->size(), value);
      if (mask_ && KeyOf(value, digits) != *mask_) {
        return InvalidArgument("mask_value '", Printable(*mask_),
                               "' is not the decimal text of a value of field ",
                               field);
      }
    }
    Binding binding = BindValueLoop(
        field, DType::kInt64,
        [*this](const std::byte* in, int64_t count, std::byte* out) {
          Hash(reinterpret_cast<const T*>(in), count,
               reinterpret_cast<int64_t*>(out));
        });
    binding.row_wise = buckets_.size() == 1 || field.shape.size() > 1;
    return binding;
  }

  template <typename T>
  void Hash(const T* values, int64_t count, int64_t* out) const {
    const uint64_t reserved = mask_ ? 1 : 0;
    Digits digits;
    size_t column = 0;
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view key = KeyOf(values[i], digits);
      const uint64_t bucket =
          reserved + HashOfKey(key) % (buckets_[column] - reserved);
      out[i] = mask_ && key == *mask_ ? 0 : static_cast<int64_t>(bucket);
      if (++column == buckets_.size()) column = 0;
    }
  }

  std::vector<int64_t> buckets_;
  std::optional<std::string> mask_;
};

}  // namespace
}  // namespace internal

Function fn::HashBucket(std::vector<int64_t> buckets,
                        const HashBucketOptions& options) {
  std::string constants = ", num_buckets " + absl::StrJoin(buckets, ", ");
  if (options.mask_value) constants += ", mask_value " + *options.mask_value;
  return internal::PerField(
      "hash_bucket",
      internal::Bucketing(std::move(buckets), options.mask_value),
      {.rescales = true, .constants = std::move(constants)});
}

}  // namespace mirrorfeed
