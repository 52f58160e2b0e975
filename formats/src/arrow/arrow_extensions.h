// Arrow's canonical extension types that change what their storage means. Any
// other is read as its storage.

#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ARROW_EXTENSIONS_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ARROW_EXTENSIONS_H_

#include "formats/interface/arrow_c_data.h"
#include "formats/src/arrow/arrow_types.h"

namespace mirrorfeed::internal {

// The type of `schema`, whose format gives `storage`.
ArrowType WithExtension(const ArrowSchema& schema, ArrowType storage);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ARROW_EXTENSIONS_H_
