#include "remote/src/certificates.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509_vfy.h>
#include <unistd.h>

#include <map>
#include <memory>
#include <string_view>

#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "remote/src/environment.h"

namespace mirrorfeed::internal::remote {
namespace {

const char* OrNull(const std::string& text) {
  return text.empty() ? nullptr : text.c_str();
}

const char* SystemBundle() {
  // Debian and Alpine; Red Hat, old and new; SUSE; others.
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",
                           "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

// libcurl may have been built on another TLS library than this module.
bool CurlSharesOpenSsl() {
  const char* const name = curl_version_info(CURLVERSION_NOW)->ssl_version;
  return name != nullptr && std::string_view(name).starts_with(Concat(
                                "OpenSSL/", OPENSSL_VERSION_NUMBER >> 28, "."));
}

// Parsing a bundle takes some 50 ms, which libcurl would spend again for each
// connection. These live as long as the process.
class ParsedStores {
 public:
  // Null if it cannot be read.
  X509_STORE* Get(const TrustStore& trust) {
    const MutexLock lock(mutex_);
    X509_STORE*& kept = stores_[trust];
    if (kept != nullptr) return kept;
    std::unique_ptr<X509_STORE, void (*)(X509_STORE*)> store(X509_STORE_new(),
                                                             X509_STORE_free);
    if (store == nullptr ||
        X509_STORE_load_locations(store.get(), OrNull(trust.file),
                                  OrNull(trust.folder)) != 1) {
      ERR_clear_error();
      return nullptr;
    }
    // As in libcurl, a bundle may hold an intermediate certificate.
    X509_STORE_set_flags(store.get(),
                         X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN);
    return kept = store.release();
  }

 private:
  Mutex mutex_;
  std::map<TrustStore, X509_STORE*> stores_ ABSL_GUARDED_BY(mutex_);
};

CURLcode InstallStore(CURL* /*handle*/, void* context, void* store) {
  SSL_CTX_set1_cert_store(static_cast<SSL_CTX*>(context),
                          static_cast<X509_STORE*>(store));
  return CURLE_OK;
}

}  // namespace

TrustStore TrustStore::FromEnvironment(const std::string& bundle) {
  if (!bundle.empty()) return {bundle};
  TrustStore trust = {Environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}),
                      Environment({"SSL_CERT_DIR"})};
  if (trust.file.empty()) trust.file = SystemBundle();
  return trust;
}

absl::Status UseTrustStore(CURL* handle, const TrustStore& trust) {
  if (trust == TrustStore())
    return FailedPrecondition(
        "this system has no CA certificates; install ca-certificates, or set "
        "SSL_CERT_FILE");
  curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, OrNull(trust.file));
  curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, OrNull(trust.folder));
  static const bool kCanShare = CurlSharesOpenSsl();
  curl_easy_setopt(handle, CURLOPT_CAINFO,
                   kCanShare ? nullptr : OrNull(trust.file));
  curl_easy_setopt(handle, CURLOPT_CAPATH,
                   kCanShare ? nullptr : OrNull(trust.folder));
  if (!kCanShare) return absl::OkStatus();
  static auto& stores = *new ParsedStores;
  X509_STORE* const store = stores.Get(trust);
  if (store == nullptr)
    return FailedPrecondition("cannot read CA certificates from ",
                              trust.file.empty() ? trust.folder : trust.file);
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_FUNCTION, InstallStore);
  curl_easy_setopt(handle, CURLOPT_SSL_CTX_DATA, store);
  return absl::OkStatus();
}

// AWS's TLS library calls this for each context, and OpenSSL's own calls
// getenv. No file is needed, since aws.cc names one wherever there is any.
extern "C" int __wrap_X509_STORE_set_default_paths(X509_STORE* store) noexcept {
  const std::string folder = Environment({"SSL_CERT_DIR"});
  return X509_STORE_load_locations(
      store, nullptr,
      folder.empty() ? X509_get_default_cert_dir() : folder.c_str());
}

}  // namespace mirrorfeed::internal::remote
