// The bytes of array files, put together from each format's description.

#ifndef MIRRORFEED_TESTS_RUNTIME_FILE_CONTENTS_H_
#define MIRRORFEED_TESTS_RUNTIME_FILE_CONTENTS_H_

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace mirrorfeed::test {

// The low `size` bytes of each value.
inline std::string LittleEndian(int size,
                                std::initializer_list<uint64_t> values) {
  std::string bytes;
  for (const uint64_t value : values) {
    for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  }
  return bytes;
}

inline std::string BigEndian(int size, std::initializer_list<uint64_t> values) {
  std::string bytes = LittleEndian(size, values);
  for (auto word = bytes.begin(); word != bytes.end(); word += size) {
    std::reverse(word, word + size);
  }
  return bytes;
}

// All that comes before the data, padded to 64 bytes as NumPy does.
inline std::string NpyHeader(std::string dictionary, uint64_t version = 1) {
  const int length_bytes = version == 1 ? 2 : 4;
  dictionary.append(63 - (8 + length_bytes + dictionary.size()) % 64, ' ');
  return "\x93NUMPY" + LittleEndian(2, {version}) +
         LittleEndian(length_bytes, {dictionary.size() + 1}) + dictionary +
         "\n";
}

inline std::string NpyDictionary(const std::string& descr,
                                 const std::string& shape,
                                 bool fortran_order = false) {
  return "{'descr': '" + descr +
         "', 'fortran_order': " + (fortran_order ? "True" : "False") +
         ", 'shape': " + shape + ", }";
}

inline std::string IdxHeader(uint64_t type,
                             std::initializer_list<uint64_t> dims) {
  return BigEndian(1, {0, 0, type, dims.size()}) + BigEndian(4, dims);
}

// zlib picks the wrapping by `window_bits`.
inline std::string Deflate(std::string_view data, int window_bits,
                           int level = Z_DEFAULT_COMPRESSION,
                           int flush = Z_FINISH) {
  z_stream stream = {};
  deflateInit2(&stream, level, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, data.size()) + 16, '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(data.data());
  stream.avail_in = data.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  deflate(&stream, flush);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

inline std::string Gzip(std::string_view data) { return Deflate(data, 31); }

struct ZstdStyle {
  // Whether the header has the content's size, as it has not from a pipe.
  bool has_size = true;
  int window_log = 0;  // By default, that of the level.
};

// One frame, with a checksum.
inline std::string Zstd(std::string_view data, const ZstdStyle& style = {}) {
  ZSTD_CCtx* const context = ZSTD_createCCtx();
  ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
  ZSTD_CCtx_setParameter(context, ZSTD_c_windowLog, style.window_log);
  std::string packed(ZSTD_compressBound(data.size()) + 32, '\0');
  ZSTD_inBuffer in = {data.data(), data.size(), 0};
  ZSTD_outBuffer out = {packed.data(), packed.size(), 0};
  if (!style.has_size)
    ZSTD_compressStream2(context, &out, &in, ZSTD_e_continue);
  ZSTD_compressStream2(context, &out, &in, ZSTD_e_end);
  ZSTD_freeCCtx(context);
  return packed.substr(0, out.pos);
}

inline std::string SkippableFrame(const std::string& data) {
  return LittleEndian(4, {0x184D2A5E, data.size()}) + data;
}

struct ZipStyle {
  static constexpr uint64_t kStored = 0;
  static constexpr uint64_t kDeflated = 8;

  uint64_t method = kStored;
  // Where sizes and offsets are 64 bits wide. NumPy always has them so in a
  // member's own header, and in the directory from 2 GiB on.
  bool zip64_headers = false;
  bool zip64_directory = false;
};

// In place of a 32-bit number that a ZIP64 record holds.
inline constexpr uint64_t kSeeZip64 = 0xFFFFFFFF;

inline std::string ZipEnd(uint64_t count, uint64_t start, uint64_t size,
                          bool zip64) {
  std::string end;
  if (zip64) {
    end = "PK\6\6" + LittleEndian(8, {44}) + LittleEndian(2, {45, 45}) +
          LittleEndian(8, {0, count, count, size, start}) + "PK\6\7" +
          LittleEndian(4, {0}) + LittleEndian(8, {start + size}) +
          LittleEndian(4, {1});
  }
  return end + "PK\5\6" + LittleEndian(2, {0, 0, count, count}) +
         LittleEndian(4, {size, zip64 ? kSeeZip64 : start}) +
         LittleEndian(2, {0});
}

inline std::string ZipFile(const std::map<std::string, std::string>& members,
                           const ZipStyle& style) {
  std::string body;
  std::string directory;
  for (const auto& member : members) {
    const std::string& name = member.first;
    const std::string& data = member.second;
    const std::string packed =
        style.method == ZipStyle::kDeflated ? Deflate(data, -15) : data;
    const uint64_t checksum =
        crc32_z(0, reinterpret_cast<const Bytef*>(data.data()), data.size());
    // What both headers have in common: from the version to the extra's length.
    const auto describe = [&](const std::string& extra) {
      return LittleEndian(2, {45, 0, style.method, 0, 33}) +
             LittleEndian(4,
                          {checksum, extra.empty() ? packed.size() : kSeeZip64,
                           extra.empty() ? data.size() : kSeeZip64}) +
             LittleEndian(2, {name.size(), extra.size()});
    };
    const std::string sizes = LittleEndian(2, {1, 16}) +
                              LittleEndian(8, {data.size(), packed.size()});
    std::string extra = style.zip64_directory ? sizes : "";
    directory += "PK\1\2" + LittleEndian(2, {45}) + describe(extra) +
                 LittleEndian(2, {0, 0, 0}) + LittleEndian(4, {0, body.size()});
    directory.append(name).append(extra);
    extra = style.zip64_headers ? sizes : "";
    body.append("PK\3\4" + describe(extra)).append(name).append(extra);
    body += packed;
  }
  return body + directory +
         ZipEnd(members.size(), body.size(), directory.size(),
                style.zip64_directory);
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_RUNTIME_FILE_CONTENTS_H_
