#ifndef MIRRORFEED_FORMATS_SRC_ARROW_MODULE_CSV_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_MODULE_CSV_H_

#include <cstddef>
#include <cstdint>

#include "formats/src/arrow/arrow_abi.h"

namespace mirrorfeed::arrow_module {

// As in MirrorfeedArrowApi.
bool ParseCsv(const MirrorfeedCsvRows* rows);
bool IsUtf8(const char* text, size_t size);

}  // namespace mirrorfeed::arrow_module

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_MODULE_CSV_H_
