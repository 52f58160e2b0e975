// All that passes between the library and the module `arrow`. Only C's types
// cross. Any change takes a new version. All calls are thread-safe, and run
// their callbacks on the calling thread.

#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ARROW_ABI_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ARROW_ABI_H_

#include <cstddef>
#include <cstdint>

#include "formats/interface/arrow_c_data.h"

extern "C" {

// The file that a call reads, and the memory that it uses.
struct MirrorfeedArrowCall {
  void* context;
  int64_t file_size;
  // All of the file, or null. Results may point into it.
  const void* mapped;
  // For a range within the file.
  bool (*read)(void* context, int64_t offset, int64_t size, void* out);
  // Aligned to 64 bytes, or null. Any thread may later release `*owner`.
  void* (*allocate)(void* context, int64_t size, void** owner);
  void (*release)(void* owner);
  // Receives the message of a failure.
  void (*set_error)(void* context, const char* message, bool is_damage);
};

// Which child to take at each struct and list, from the table down.
struct MirrorfeedArrowPath {
  const int32_t* children;
  size_t depth;
};

// Where a column of one group lies, and about how large it is once decoded.
struct MirrorfeedArrowExtent {
  int64_t offset;
  int64_t size;
  int64_t decoded_size;
};

// What is known of a Parquet or Arrow file once it is open.
struct MirrorfeedArrowFile {
  int64_t group_count;
  const int64_t* group_rows;
  // The size of the footer, if it holds a multiple of that.
  int64_t footer_size;
};

struct MirrorfeedCsvCell {
  const char* data;
  size_t size;
};

struct MirrorfeedCsvRows {
  char delimiter;
  bool quoting;
  const char* text;
  size_t size;
  int32_t row_count;
  // -1 for as many as the first row has.
  int32_t column_count;
  // Null for all.
  const int32_t* wanted;
  size_t wanted_count;
  void* context;
  // For each wanted column in turn, with a cell for each row. It returns
  // whether to go on.
  bool (*visit)(void* context, size_t number, const MirrorfeedCsvCell* cells);
};

// Those that return a pointer or a bool fail with null or false.
struct MirrorfeedArrowApi {
  const MirrorfeedArrowFile* (*open_parquet)(const MirrorfeedArrowCall* call,
                                             ArrowSchema* schema);
  const MirrorfeedArrowFile* (*open_ipc)(const MirrorfeedArrowCall* call,
                                         ArrowSchema* schema);
  void (*close)(const MirrorfeedArrowFile* file);
  // Fills an extent for each group. Where the file does not tell its columns
  // apart, that is the whole group's.
  bool (*locate)(const MirrorfeedArrowCall* call,
                 const MirrorfeedArrowFile* file, MirrorfeedArrowPath column,
                 MirrorfeedArrowExtent* extents);
  // A batch that has that column, and whose buffers are as large as it says.
  bool (*read)(const MirrorfeedArrowCall* call, const MirrorfeedArrowFile* file,
               int64_t group, MirrorfeedArrowPath column, ArrowSchema* schema,
               ArrowArray* batch);

  // It fails if the text has other counts of rows or columns.
  bool (*parse_csv)(const MirrorfeedCsvRows* rows);
  bool (*is_utf8)(const char* text, size_t size);
};

inline constexpr int kMirrorfeedArrowVersion = 1;

// Returns the MirrorfeedArrowApi.
const void* mirrorfeed_arrow_v1();

}  // extern "C"

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ARROW_ABI_H_
