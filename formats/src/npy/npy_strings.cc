#include "formats/src/npy/npy_strings.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "base/interface/errors.h"
#include "formats/src/common/stored_array.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// False if it is not Unicode. Zeros fill what the result leaves of `text`.
bool ConvertToUtf8(iconv_t converter, std::string& text) {
  std::string utf32 = std::exchange(text, std::string(text.size(), '\0'));
  char* in = utf32.data();
  char* out = text.data();
  size_t in_left = utf32.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  return in_left == 0;
}

}  // namespace

absl::StatusOr<Tensor> ToStrings(const FileBytes& file,
                                 const StoredArray& characters) {
  MF_ASSIGN_OR_RETURN(const Tensor stored, ToTensor(file, characters));
  Shape shape = stored.shape();
  const auto* const length =
      characters.fortran_order ? shape.begin() : shape.end() - 1;
  const int64_t width = DTypeSize(stored.dtype());
  const int64_t string_bytes = *length * width;
  shape.erase(length);
  std::vector<std::string> texts(shape.value_count());
  // In Fortran order, a string's characters now lie one in each plane.
  const int64_t string_step = characters.fortran_order ? width : string_bytes;
  const int64_t character_step =
      characters.fortran_order ? width * std::ssize(texts) : width;

  iconv_t converter = iconv_open("UTF-8", "UCS-4LE");
  if (reinterpret_cast<intptr_t>(converter) == -1)
    return absl::ErrnoToStatus(errno, "cannot convert its strings to UTF-8");
  const absl::Cleanup release = [converter] { iconv_close(converter); };
  std::string padded;
  for (int64_t i = 0; i < std::ssize(texts); ++i) {
    const char* const first =
        reinterpret_cast<const char*>(stored.bytes()) + i * string_step;
    padded.clear();
    for (int64_t at = 0; std::ssize(padded) < string_bytes; ++at)
      padded.append(first + at * character_step, width);
    if (width > 1 && !ConvertToUtf8(converter, padded))
      return DataLoss("string ", i, " is not valid Unicode");
    texts[i] = padded.substr(0, padded.find_last_not_of('\0') + 1);
  }
  return Tensor::Own(std::move(texts), std::move(shape));
}

}  // namespace mirrorfeed::internal
