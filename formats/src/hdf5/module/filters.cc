#include "formats/src/hdf5/module/filters.h"

#include <hdf5.h>

#include <cstddef>
#include <memory>
#include <utility>

namespace mirrorfeed::internal::hdf5 {
namespace {

// libhdf5 gives a filter no context. The trainer's threads may call it too.
thread_local const MirrorfeedHdf5Decoders* lent_decoders = nullptr;

// Returns the size of the result, or 0 for a failure.
template <size_t kIndex>
size_t Decode(unsigned flags, size_t /*parameter_count*/,
              const unsigned* /*parameters*/, size_t size, size_t* room,
              void** buffer) {
  if (lent_decoders == nullptr || (flags & H5Z_FLAG_REVERSE) == 0) return 0;
  const MirrorfeedDecompress decompress = lent_decoders->decompress[kIndex];
  size_t written = lent_decoders->max_bytes;
  // Cleared, since the next filter may read past a result that is too short.
  std::unique_ptr<void, decltype(&H5free_memory)> out(
      H5allocate_memory(written, /*clear=*/true), H5free_memory);
  if (decompress == nullptr || out == nullptr ||
      decompress(static_cast<const char*>(*buffer), size,
                 static_cast<char*>(out.get()), &written) != nullptr)
    return 0;
  H5free_memory(std::exchange(*buffer, out.release()));
  *room = lent_decoders->max_bytes;
  return written;
}

// It stays, since a filter cannot be taken from an open dataset. If this fails,
// the read does too, and names the filter.
template <size_t kIndex>
void RegisterIfMissing(const MirrorfeedHdf5Decoders& decoders) {
  constexpr int kId = kMirrorfeedHdf5LentFilters[kIndex];
  if (decoders.decompress[kIndex] == nullptr || H5Zfilter_avail(kId) > 0)
    return;
  const H5Z_class2_t filter = {.version = H5Z_CLASS_T_VERS,
                               .id = kId,
                               .encoder_present = 0,
                               .decoder_present = 1,
                               .name = "mirrorfeed",
                               .filter = Decode<kIndex>};
  H5Zregister(&filter);
}

}  // namespace

FilterScope::FilterScope(const MirrorfeedHdf5Decoders& decoders) {
  lent_decoders = &decoders;
  [&]<size_t... kIndexes>(std::index_sequence<kIndexes...>) {
    (RegisterIfMissing<kIndexes>(decoders), ...);
  }(std::make_index_sequence<kMirrorfeedHdf5LentCount>());
}

FilterScope::~FilterScope() { lent_decoders = nullptr; }

}  // namespace mirrorfeed::internal::hdf5
