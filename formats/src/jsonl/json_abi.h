// All that passes between the library and the module `json`. Only C's types
// cross. Any change takes a new version. The call is thread-safe, and runs its
// callbacks on the calling thread.

#ifndef MIRRORFEED_FORMATS_SRC_JSONL_JSON_ABI_H_
#define MIRRORFEED_FORMATS_SRC_JSONL_JSON_ABI_H_

#include <cstddef>
#include <cstdint>

extern "C" {

// A value is a token, and then those within it. Each member of an object is a
// key and a value.
struct MirrorfeedJsonToken {
  // A literal is a number or a bool, which nobody has checked yet.
  enum Kind : uint8_t { kNull, kLiteral, kString, kKey, kArray, kObject };

  Kind kind;
  // What `find` has returned, for a key of the line's own object.
  int32_t number;
  // How many tokens it has, with this one.
  int32_t span;
  // The bytes of its text, or the values of an array.
  uint32_t size;
  const char* text;
};

struct MirrorfeedJsonText {
  const char* data;
  size_t size;
};

struct MirrorfeedJsonLines {
  const MirrorfeedJsonText* lines;
  size_t count;
  void* context;
  // Negative for a key whose value is not wanted.
  int32_t (*find)(void* context, const char* key, size_t size);
  // For each line in turn: its object, with the members that are wanted. It
  // returns whether to go on.
  bool (*visit)(void* context, size_t line, const MirrorfeedJsonToken* object);
};

struct MirrorfeedJsonApi {
  // Null, or why a line is not one object. That text is constant. It throws
  // only std::bad_alloc.
  const char* (*parse)(const MirrorfeedJsonLines* lines);
};

inline constexpr int kMirrorfeedJsonVersion = 1;

// Returns the MirrorfeedJsonApi.
const void* mirrorfeed_json_v1();

}  // extern "C"

#endif  // MIRRORFEED_FORMATS_SRC_JSONL_JSON_ABI_H_
