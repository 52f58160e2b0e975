#include "remote/src/connection.h"

#include <curl/curl.h>
#include <openssl/crypto.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/interface/errors.h"
#include "base/interface/fork.h"
#include "base/interface/mutex.h"
#include "remote/src/certificates.h"
#include "remote/src/environment.h"
#include "remote/src/fork_guard.h"

namespace mirrorfeed::internal::remote {
namespace {

// libcurl's options take this type.
using CurlLong = long;  // NOLINT(google-runtime-int)

constexpr CurlLong kReceiveBufferBytes = 512 << 10;
constexpr size_t kMaxIdleConnections = 128;
constexpr size_t kMaxErrorBodyBytes = 16 << 10;
constexpr size_t kMaxHeaders = 256;
// A transfer that moves fewer within its stall limit has stalled.
constexpr int64_t kStallBytes = 4 << 10;

// A program that the trainer starts must not hold our connections open.
curl_socket_t OpenSocket(void* /*context*/, curlsocktype /*purpose*/,
                         curl_sockaddr* address) {
  return socket(address->family, address->socktype | SOCK_CLOEXEC,
                address->protocol);
}

// libcurl's handles for one transfer at a time, which keep its socket open. The
// multi interface lets the calling thread wait in short steps.
struct Connection {
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi{curl_multi_init(),
                                                      curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(),
                                              curl_easy_cleanup};
  // What its open sockets were checked against.
  TrustStore trust;
};

// Its callers have a ForkGuard.
class ConnectionPool {
 public:
  std::unique_ptr<Connection> Take() {
    const MutexLock lock(mutex_);
    if (!process_.is_current()) {
      // They are the parent's, and closing them would end its TLS sessions.
      for (std::unique_ptr<Connection>& each : idle_)
        inherited_.push_back(std::move(each));
      idle_.clear();
      process_ = OwningProcess();
    }
    if (idle_.empty()) return std::make_unique<Connection>();
    std::unique_ptr<Connection> last = std::move(idle_.back());
    idle_.pop_back();
    return last;
  }

  void Return(std::unique_ptr<Connection> connection) {
    const MutexLock lock(mutex_);
    if (idle_.size() < kMaxIdleConnections)
      idle_.push_back(std::move(connection));
  }

 private:
  Mutex mutex_;
  OwningProcess process_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Connection>> inherited_ ABSL_GUARDED_BY(mutex_);
};

ConnectionPool& Pool() {
  static auto& pool = *new ConnectionPool;
  return pool;
}

// `detail` may quote a URL or a proxy's password, but not with the codes for
// which it is used here.
absl::Status StatusOfCurl(CURLcode code, const char* detail) {
  switch (code) {
    case CURLE_OK:
      return absl::OkStatus();
    case CURLE_PARTIAL_FILE:
      return absl::UnavailableError("the reply was cut short");
    case CURLE_COULDNT_CONNECT:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_GOT_NOTHING:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SSL_CONNECT_ERROR:
      return absl::UnavailableError(
          Printable(*detail != '\0' ? detail : curl_easy_strerror(code)));
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_WEIRD_SERVER_REPLY:
      return absl::UnavailableError(curl_easy_strerror(code));
    case CURLE_PEER_FAILED_VERIFICATION:
      return FailedPrecondition(
          "the server's certificate is not trusted (", Printable(detail),
          "); for a private authority, name its certificate in SSL_CERT_FILE, "
          "or for s3:// in AWS_CA_BUNDLE");
    case CURLE_URL_MALFORMAT:
      return InvalidArgument("it is not a valid URL");
    default:
      return FailedPrecondition("the request failed: ",
                                curl_easy_strerror(code));
  }
}

// Turns libcurl's callbacks into a Reply and calls of a Receiver.
class ReplyReader {
 public:
  ReplyReader(Receiver& receiver, Reply& reply)
      : receiver_(receiver), reply_(reply) {}

  void Attach(CURL* handle) {
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION,
                     Callback<&ReplyReader::OnHeader>);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION,
                     Callback<&ReplyReader::OnBody>);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, this);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail_.data());
  }

  int64_t body_bytes() const { return body_bytes_; }

  absl::Status Result(CURLcode code) const {
    if (has_ended_early_) return status_;
    if (code == CURLE_OK && !has_head_)
      return absl::UnavailableError("the reply was cut short");
    return StatusOfCurl(code, detail_.data());
  }

 private:
  template <bool (ReplyReader::*kMethod)(std::string_view)>
  static size_t Callback(char* data, size_t /*one*/, size_t size, void* own) {
    auto& reader = *static_cast<ReplyReader*>(own);
    try {
      if ((reader.*kMethod)({data, size})) return size;
    } catch (...) {
      reader.status_ = CurrentExceptionAsStatus();
    }
    reader.has_ended_early_ = true;
    return 0;
  }

  bool OnHeader(std::string_view text) {
    // What follows the body is a trailer.
    if (has_head_) return true;
    std::string line(text);
    absl::StripAsciiWhitespace(&line);
    if (line.starts_with("HTTP/")) {
      reply_ = {};
      if (!absl::SimpleAtoi(line.substr(line.find(' ') + 1, 3), &reply_.status))
        reply_.status = 0;
    } else if (line.empty()) {
      // libcurl also ends a head that was cut off, but with no line break.
      has_head_ = reply_.status >= 200 && text.ends_with('\n');
      if (has_head_ && reply_.is_success()) status_ = receiver_.OnHead(reply_);
    } else if (const size_t colon = line.find(':');
               colon != line.npos && reply_.headers.size() < kMaxHeaders) {
      std::string value = line.substr(colon + 1);
      absl::StripAsciiWhitespace(&value);
      reply_.headers[absl::AsciiStrToLower(line.substr(0, colon))] = value;
    }
    return status_.ok();
  }

  bool OnBody(std::string_view bytes) {
    body_bytes_ += std::ssize(bytes);
    if (has_head_ && reply_.is_success()) return receiver_.OnBytes(bytes);
    reply_.error_body += bytes.substr(0, kMaxErrorBodyBytes);
    return reply_.error_body.size() < kMaxErrorBodyBytes;
  }

  Receiver& receiver_;
  Reply& reply_;
  absl::Status status_;
  bool has_head_ = false;
  bool has_ended_early_ = false;
  int64_t body_bytes_ = 0;
  std::array<char, CURL_ERROR_SIZE> detail_ = {};
};

// By libcurl's own rules. Without both options it would call getenv itself.
void UseProxy(CURL* handle, bool is_https) {
  // A CGI program's HTTP_PROXY is whatever its client has sent.
  std::string proxy = is_https ? Environment({"https_proxy", "HTTPS_PROXY"})
                               : Environment({"http_proxy"});
  if (proxy.empty()) proxy = Environment({"all_proxy", "ALL_PROXY"});
  curl_easy_setopt(handle, CURLOPT_PROXY, proxy.c_str());
  curl_easy_setopt(handle, CURLOPT_NOPROXY,
                   Environment({"no_proxy", "NO_PROXY"}).c_str());
}

absl::Status Configure(Connection& connection, const Request& request) {
  CURL* const handle = connection.easy.get();
  if (handle == nullptr || connection.multi == nullptr)
    return absl::ResourceExhaustedError("libcurl cannot start a transfer");
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, CurlLong{request.is_for_s3});
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "mirrorfeed");
  // With one transfer for each connection, HTTP/2 would only add copies.
  curl_easy_setopt(handle, CURLOPT_HTTP_VERSION,
                   CurlLong{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, kReceiveBufferBytes);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(handle, CURLOPT_OPENSOCKETFUNCTION, OpenSocket);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  // A call that is cancelled then does not wait for a name's lookup.
  curl_easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
  const bool is_https = absl::StartsWithIgnoreCase(request.url, "https:");
  UseProxy(handle, is_https);
  if (!is_https) return absl::OkStatus();
  const TrustStore trust = TrustStore::FromEnvironment(request.ca_bundle);
  if (connection.trust != TrustStore() && connection.trust != trust) {
    // libcurl would reuse a socket or a TLS session that others vouched for.
    connection = Connection();
    return Configure(connection, request);
  }
  connection.trust = trust;
  return UseTrustStore(handle, trust);
}

// Runs the transfer that has been added to `multi`.
absl::Status Drive(CURLM* multi, const ReplyReader& reader, Seconds stall_limit,
                   Call& call) {
  Seconds moved_time = call.now();
  for (int64_t moved_bytes = 0;;) {
    int count = 0;
    if (const ForkGuard guard; curl_multi_perform(multi, &count) != CURLM_OK)
      return absl::ResourceExhaustedError("libcurl cannot run a transfer");
    if (const CURLMsg* const done = curl_multi_info_read(multi, &count))
      return reader.Result(done->data.result);
    MF_RETURN_IF_ERROR(call.Check());
    if (reader.body_bytes() >= moved_bytes + kStallBytes) {
      moved_bytes = reader.body_bytes();
      moved_time = call.now();
    } else if (call.now() - moved_time > stall_limit) {
      return absl::UnavailableError("the server has stalled");
    }
    curl_multi_poll(multi, nullptr, 0, kCheckInterval.count(), nullptr);
  }
}

}  // namespace

absl::Status Transfer(const Request& request, Seconds stall_limit, Call& call,
                      Receiver& receiver, Reply& reply) {
  reply = {};
  ReplyReader reader(receiver, reply);
  std::unique_ptr<Connection> connection;
  curl_slist* headers = nullptr;
  const absl::Cleanup finish = [&] {
    const ForkGuard guard;
    if (connection != nullptr && connection->easy != nullptr) {
      curl_multi_remove_handle(connection->multi.get(), connection->easy.get());
      curl_easy_reset(connection->easy.get());
      if (connection->multi != nullptr) Pool().Return(std::move(connection));
    }
    curl_slist_free_all(headers);
  };
  {
    const ForkGuard guard;
    connection = Pool().Take();
    MF_RETURN_IF_ERROR(Configure(*connection, request));
    headers = curl_slist_append(headers, "Accept-Encoding: identity");
    for (const std::string& header : request.headers)
      headers = curl_slist_append(headers, header.c_str());
    curl_easy_setopt(connection->easy.get(), CURLOPT_HTTPHEADER, headers);
    reader.Attach(connection->easy.get());
    curl_multi_add_handle(connection->multi.get(), connection->easy.get());
  }
  MF_RETURN_IF_ERROR(Drive(connection->multi.get(), reader, stall_limit, call));
  const char* location = nullptr;
  curl_easy_getinfo(connection->easy.get(), CURLINFO_REDIRECT_URL, &location);
  if (location != nullptr) reply.location = location;
  curl_off_t seconds = 0;
  curl_easy_getinfo(connection->easy.get(), CURLINFO_RETRY_AFTER, &seconds);
  reply.retry_after = Seconds(seconds);
  return absl::OkStatus();
}

void InitializeTransfers() {
  // Other threads may still be reading while the process exits.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  curl_global_init(CURL_GLOBAL_DEFAULT);
  Pool();
}

}  // namespace mirrorfeed::internal::remote
