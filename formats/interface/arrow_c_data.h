// The structs of Arrow's C data and stream interfaces, whose layouts and guards
// its specification fixes.

#ifndef MIRRORFEED_FORMATS_INTERFACE_ARROW_C_DATA_H_
#define MIRRORFEED_FORMATS_INTERFACE_ARROW_C_DATA_H_

#include <cstdint>

extern "C" {

#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

#endif  // ARROW_C_DATA_INTERFACE

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

#endif  // ARROW_C_STREAM_INTERFACE

}  // extern "C"

namespace mirrorfeed::internal {

// One of those, which it releases.
template <typename Struct>
struct OwnedArrow : Struct {
  OwnedArrow() : Struct() {}
  // Moves it out of `source`.
  explicit OwnedArrow(Struct& source) : Struct(source) {
    source.release = nullptr;
  }
  OwnedArrow(OwnedArrow&& other) noexcept
      : OwnedArrow(static_cast<Struct&>(other)) {}
  ~OwnedArrow() {
    if (this->release != nullptr) this->release(this);
  }
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_INTERFACE_ARROW_C_DATA_H_
