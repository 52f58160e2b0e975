#include "remote/src/http_target.h"

#include <cstddef>
#include <map>

#include "base/interface/mutex.h"
#include "remote/src/fork_guard.h"

namespace mirrorfeed::internal::remote {
namespace {

// A signed URL takes about a kilobyte.
constexpr size_t kMaxKnownRedirects = 16384;

// Its callers have a ForkGuard.
struct KnownRedirects {
  static KnownRedirects& Get() {
    static auto& known = *new KnownRedirects;
    return known;
  }

  Mutex mutex;
  std::map<std::string, std::string> urls ABSL_GUARDED_BY(mutex);
};

}  // namespace

void HttpTarget::OnServed(const Request& request) {
  const ForkGuard guard;
  KnownRedirects& known = KnownRedirects::Get();
  const MutexLock lock(known.mutex);
  known.urls.erase(url_);
  if (request.url == url_) return;
  if (known.urls.size() >= kMaxKnownRedirects) known.urls.clear();
  known.urls.emplace(url_, request.url);
}

std::unique_ptr<Target> HttpTarget::Shortcut() const {
  const ForkGuard guard;
  KnownRedirects& known = KnownRedirects::Get();
  const MutexLock lock(known.mutex);
  const auto found = known.urls.find(url_);
  if (found == known.urls.end()) return nullptr;
  return std::make_unique<HttpTarget>(found->second);
}

}  // namespace mirrorfeed::internal::remote
