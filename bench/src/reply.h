// A JSON object on one line, for bench/compare to read.

#ifndef MIRRORFEED_BENCH_REPLY_H_
#define MIRRORFEED_BENCH_REPLY_H_

#include <algorithm>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace mirrorfeed::bench {

class Reply {
 public:
  Reply& Number(std::string_view key, auto value) {
    Key(key) << std::setprecision(9) << value;
    return *this;
  }
  Reply& Text(std::string_view key, std::string value) {
    std::ranges::replace_if(
        value, [](unsigned char c) { return c < ' '; }, ' ');
    Key(key) << std::quoted(value);
    return *this;
  }
  // Of numbers, or of other replies' json().
  Reply& List(std::string_view key, const auto& values) {
    Key(key) << std::setprecision(9) << '[';
    const char* separator = "";
    for (const auto& value : values)
      members_ << std::exchange(separator, ", ") << value;
    members_ << ']';
    return *this;
  }
  std::string json() const { return '{' + members_.str() + '}'; }
  void Send() const { std::cout << json() << '\n' << std::flush; }

 private:
  std::ostream& Key(std::string_view key) {
    if (members_.tellp() > 0) members_ << ", ";
    return members_ << std::quoted(key) << ": ";
  }

  std::ostringstream members_;
};

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_REPLY_H_
