// Sources whose rows are those of a table. Any thread may call these. Parquet
// and Arrow files and CSV need the optional module `arrow`, and JSON Lines the
// module `json`. Errors name the file, the row or line, and the column.

#ifndef MIRRORFEED_TABLES_H_
#define MIRRORFEED_TABLES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "mirrorfeed/dataset.h"
#include "mirrorfeed/dtype.h"
#include "mirrorfeed/file_patterns.h"
#include "mirrorfeed/files.h"
#include "mirrorfeed/tensor.h"

// Of Arrow's C stream interface.
struct ArrowArrayStream;

namespace mirrorfeed {

// It must fit the field's dtype. Text is parsed, unless that is string.
using ColumnValue = std::variant<int64_t, uint64_t, double, std::string>;

// A field, and the column that it is read from. A struct gives a field for each
// of its members.
struct Column {
  std::string name;
  // By default, the column's own. A value that does not fit is an error.
  std::optional<DType> dtype = std::nullopt;
  std::optional<Shape> shape = std::nullopt;
  // By default, `name`. "a.b" is the member b of the column a.
  std::optional<std::string> from = std::nullopt;
  // Stands for each missing value, which is otherwise an error. A missing list
  // is then `default_list`; or else empty, or full of this if its size is
  // fixed.
  std::optional<ColumnValue> default_value = std::nullopt;
  std::optional<std::vector<ColumnValue>> default_list = std::nullopt;
};

// Empty for all those of the first file. Only those in use are read.
using Columns = std::vector<Column>;

// These allow random access. The call reads each file's footer.
Dataset Parquet(const Files& files, const Columns& columns = {});
// Arrow's IPC files, which Feather files are, and its IPC streams.
Dataset ArrowFiles(const Files& files, const Columns& columns = {});

// The rows of all the stream's batches, which are not copied. It reads the
// stream to its end and releases it, also if it fails. The batches are released
// on any thread. This needs no module.
Dataset FromArrow(ArrowArrayStream* stream, const Columns& columns = {});

// Streams, as in files.h. A column with no dtype takes its type from the start
// of the first file, which the call reads.

struct CsvOptions {
  // By default a tab if the file's name ends in .tsv, or else a comma.
  std::optional<char> delimiter = std::nullopt;
  // Whether each file starts with the names of its columns; or those names, for
  // files that do not. With false they are f0, f1 and so on.
  std::variant<bool, std::vector<std::string>> header = true;
  // Lines that come before all that, such as a title.
  int64_t skip_lines = 0;
  // Whether a cell that starts with a double quote ends at the next one.
  bool quoting = true;
  // Between the values in a cell, if its field has a shape.
  char list_delimiter = ',';
  RecordOptions records = {};
};

Dataset Csv(const Files& files, const Columns& columns = {},
            const CsvOptions& options = {});

// Each line is a JSON object, whose keys are the columns.
Dataset JsonLines(const Files& files, const Columns& columns = {},
                  const RecordOptions& options = {});

}  // namespace mirrorfeed

#endif  // MIRRORFEED_TABLES_H_
