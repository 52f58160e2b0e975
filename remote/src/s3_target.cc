#include "remote/src/s3_target.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/interface/errors.h"
#include "base/interface/fork.h"
#include "base/interface/mutex.h"
#include "remote/src/credential_cache.h"
#include "remote/src/environment.h"
#include "remote/src/fork_guard.h"
#include "remote/src/s3_endpoint.h"
#include "remote/src/url.h"

namespace mirrorfeed::internal::remote {

// What one process has learned under one set of AWS's variables.
class S3Session {
 public:
  static absl::StatusOr<std::shared_ptr<S3Session>> Current();

  explicit S3Session(const AwsProfile& profile);

  // "" for AWS itself.
  const std::string& endpoint() const { return profile_.endpoint; }
  const std::string& ca_bundle() const { return profile_.ca_bundle; }
  CredentialCache& credentials() const { return *credentials_; }

  std::string RegionOf(const std::string& bucket) {
    const MutexLock lock(mutex_);
    return regions_.try_emplace(bucket, profile_.region).first->second;
  }
  void SetRegion(const std::string& bucket, const std::string& region) {
    const MutexLock lock(mutex_);
    regions_[bucket] = region;
  }

 private:
  AwsProfile profile_;
  std::shared_ptr<CredentialCache> credentials_;
  Mutex mutex_;
  std::map<std::string, std::string> regions_ ABSL_GUARDED_BY(mutex_);
};

absl::StatusOr<std::shared_ptr<S3Session>> S3Session::Current() {
  struct Kept {
    Mutex mutex;
    OwningProcess process ABSL_GUARDED_BY(mutex);
    std::string variables ABSL_GUARDED_BY(mutex);
    std::shared_ptr<S3Session> session ABSL_GUARDED_BY(mutex);
  };
  std::string variables = AwsVariables();
  const ForkGuard guard;
  static auto& kept = *new Kept;
  const MutexLock lock(kept.mutex);
  // A program may set the variables after its first read, as a notebook does.
  if (kept.session == nullptr || !kept.process.is_current() ||
      kept.variables != variables) {
    MF_ASSIGN_OR_RETURN(const AwsProfile profile, ReadAwsProfile());
    kept.session = MakeSharedInProcess<S3Session>(profile);
    kept.process = OwningProcess();
    kept.variables = std::move(variables);
  }
  return kept.session;
}

S3Session::S3Session(const AwsProfile& profile)
    : profile_(profile),
      credentials_(std::make_shared<CredentialCache>(
          profile, profile.source != CredentialSource::kDefaultChain ||
                       !Environment({"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
                                     "AWS_CONTAINER_CREDENTIALS_FULL_URI"})
                            .empty())) {
  if (profile_.region.empty()) profile_.region = "us-east-1";
}

absl::StatusOr<S3Url> S3Url::Parse(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  S3Url parsed = {std::string(url.substr(0, url.find('/')))};
  parsed.key = url.substr(std::min(parsed.bucket.size() + 1, url.size()));
  if (parsed.bucket.find('@') != std::string::npos)
    return InvalidArgument(
        "an s3:// URL cannot hold keys; set AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY");
  if (parsed.bucket.empty() || !absl::ascii_isalnum(parsed.bucket[0]) ||
      PercentEncode(parsed.bucket) != parsed.bucket)
    return InvalidArgument(
        "it must be like s3://BUCKET/KEY; a server's address goes in "
        "AWS_ENDPOINT_URL");
  return parsed;
}

absl::StatusOr<Request> S3Target::MakeRequest(Call& call) {
  MF_ASSIGN_OR_RETURN(session_, S3Session::Current());
  region_ = session_->RegionOf(url_.bucket);
  MF_ASSIGN_OR_RETURN(std::string url,
                      BucketUrl(session_->endpoint(), region_, url_.bucket));
  url += "/" + PercentEncode(url_.key, "/");
  if (!query_.empty()) url += "?" + query_;
  Request request = {
      .url = url, .is_for_s3 = true, .ca_bundle = session_->ca_bundle()};
  MF_ASSIGN_OR_RETURN(credentials_, session_->credentials().Get(call));
  has_dropped_signature_ = false;
  MF_RETURN_IF_ERROR(Sign(request));
  return request;
}

absl::Status S3Target::Redirect(Request& request, const std::string& url) {
  // S3 sends the requests for a new bucket on to another of its hosts.
  const bool is_same_service = HaveSameOrigin(request.url, url) ||
                               (session_->endpoint().empty() && IsAwsUrl(url));
  // S3 refuses a request that is signed twice.
  const bool is_presigned = absl::StrContains(url, "Signature=");
  // For good, or another server could choose what is signed.
  if (!is_same_service || is_presigned) has_dropped_signature_ = true;
  MF_RETURN_IF_ERROR(Target::Redirect(request, url));
  return has_dropped_signature_ ? absl::OkStatus() : Sign(request);
}

absl::Status S3Target::Sign(Request& request) const {
  if (credentials_.is_anonymous()) return absl::OkStatus();
  const std::string& url = request.url;
  const size_t host = url.find("://") + 3;
  const size_t path = url.find('/', host);
  MF_ASSIGN_OR_RETURN(
      request.headers,
      SignS3Request(credentials_, region_, url.substr(host, path - host),
                    url.substr(path)));
  // libcurl would send it on, as the start of another header.
  for (const std::string& header : request.headers) {
    if (header.find_first_of("\r\n") != header.npos)
      return InvalidArgument("the AWS credentials or region hold a line break");
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> S3Target::Adapt(const Reply& reply, Call& call) {
  std::string region = reply.Header("x-amz-bucket-region");
  if (region.empty()) region = ErrorField(reply, "Region");
  if (reply.status < 404 && IsHostLabel(region) && region != region_) {
    session_->SetRegion(url_.bucket, region);
    return true;
  }
  // They may have been rotated, or their provider may have been down.
  if ((reply.status == 403 || ErrorField(reply, "Code") == "ExpiredToken") &&
      !std::exchange(has_replaced_credentials_, true))
    return session_->credentials().Replace(credentials_, call);
  return false;
}

std::string S3Target::AccessHint(const Reply& reply) const {
  const std::string code = ErrorField(reply, "Code");
  if (credentials_.is_anonymous())
    return "no AWS credentials were found; set AWS_ACCESS_KEY_ID and "
           "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
  if (has_dropped_signature_)
    return "the request was redirected, and its signature is not passed on; "
           "set AWS_ENDPOINT_URL to the server that has the bucket";
  if (code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (code == "ExpiredToken") return "renew the AWS credentials";
  if (code != "AccessDenied") return "check the AWS credentials";
  return query_.empty() ? "the AWS credentials need s3:GetObject, and without "
                          "s3:ListBucket a missing object is refused too"
                        : "the AWS credentials need s3:ListBucket";
}

}  // namespace mirrorfeed::internal::remote
