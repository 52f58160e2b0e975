#include "remote/src/aws.h"

#include <aws/auth/auth.h>
#include <aws/auth/credentials.h>
#include <aws/auth/signable.h>
#include <aws/auth/signing.h>
#include <aws/auth/signing_config.h>
#include <aws/auth/signing_result.h>
#include <aws/common/string.h>
#include <aws/common/thread.h>
#include <aws/http/request_response.h>
#include <aws/io/channel_bootstrap.h>
#include <aws/io/event_loop.h>
#include <aws/io/host_resolver.h>
#include <aws/io/tls_channel_handler.h>
#include <aws/sdkutils/aws_profile.h>

#include <cstdint>
#include <future>
#include <initializer_list>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "base/interface/errors.h"
#include "remote/src/certificates.h"
#include "remote/src/environment.h"
#include "remote/src/fork_guard.h"

namespace mirrorfeed::internal::remote {
namespace {

// Calls `kRelease` on `object`, unless it is null, when the result is
// destroyed.
template <auto kRelease, typename T>
auto Own(T* object) {
  using Deleter = decltype([](T* owned) { kRelease(owned); });
  return std::unique_ptr<T, Deleter>(object);
}

aws_allocator* Allocator() {
  static aws_allocator* const allocator = [] {
    aws_auth_library_init(aws_default_allocator());
    // In nanoseconds. A name's lookup may hold one of their threads for long.
    aws_thread_set_managed_join_timeout_ns(2'000'000'000);
    return aws_default_allocator();
  }();
  return allocator;
}

aws_byte_cursor CursorOf(std::string_view text) {
  return aws_byte_cursor_from_array(text.data(), text.size());
}

std::string TextOf(aws_byte_cursor cursor) {
  return {cursor.ptr, cursor.ptr + cursor.len};
}

absl::Status LastAwsError(std::string_view action) {
  return FailedPrecondition("cannot ", action, ": ",
                            aws_error_str(aws_last_error()));
}

// Takes over `path`. Null if there is no such file.
auto ReadProfiles(aws_string* path, aws_profile_source_type type) {
  const auto owned = Own<aws_string_destroy>(path);
  return Own<aws_profile_collection_release>(
      path == nullptr
          ? nullptr
          : aws_profile_collection_new_from_file(Allocator(), path, type));
}

auto AwsStringOf(const char* text) {
  return Own<aws_string_destroy>(aws_string_new_from_c_str(Allocator(), text));
}

// `section` may be null. With `inner`, it is a property nested under `name`.
std::string PropertyOf(const aws_profile* section, const char* name,
                       const char* inner = nullptr) {
  if (section == nullptr) return "";
  const aws_profile_property* const property =
      aws_profile_get_property(section, AwsStringOf(name).get());
  if (property == nullptr) return "";
  const aws_string* const value = inner == nullptr
                                      ? aws_profile_property_get_value(property)
                                      : aws_profile_property_get_sub_property(
                                            property, AwsStringOf(inner).get());
  return value == nullptr ? "" : aws_string_c_str(value);
}

std::string SettingOf(std::initializer_list<const char*> variables,
                      const aws_profile* profile, const char* property) {
  const std::string value = Environment(variables);
  return value.empty() ? PropertyOf(profile, property) : value;
}

// In the order of AWS's SDKs. Only the config file has `services` sections.
absl::StatusOr<std::string> S3EndpointOf(const aws_profile_collection* config,
                                         const aws_profile* profile) {
  if (absl::EqualsIgnoreCase(
          SettingOf({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"}, profile,
                    "ignore_configured_endpoint_urls"),
          "true"))
    return "";
  std::string endpoint =
      Environment({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (const std::string name = PropertyOf(profile, "services");
      endpoint.empty() && !name.empty()) {
    const aws_profile* const services =
        config == nullptr ? nullptr
                          : aws_profile_collection_get_section(
                                config, AWS_PROFILE_SECTION_TYPE_SERVICES,
                                AwsStringOf(name.c_str()).get());
    if (services == nullptr) {
      return FailedPrecondition("the AWS profile names the services '",
                                Printable(name),
                                "', but AWS's config file has no such section");
    }
    endpoint = PropertyOf(services, "s3", "endpoint_url");
  }
  return endpoint.empty() ? PropertyOf(profile, "endpoint_url") : endpoint;
}

CredentialSource SourceOf(const aws_profile* profile) {
  const auto has = [profile](const char* property) {
    return !PropertyOf(profile, property).empty();
  };
  const bool has_token = !SettingOf({"AWS_WEB_IDENTITY_TOKEN_FILE"}, profile,
                                    "web_identity_token_file")
                              .empty();
  if (has("role_arn")) {
    return has_token && !has("source_profile") && !has("credential_source")
               ? CredentialSource::kWebIdentity
               : CredentialSource::kProfilesRole;
  }
  if (has("aws_access_key_id")) return CredentialSource::kDefaultChain;
  if (has("credential_process")) return CredentialSource::kProgram;
  return has_token ? CredentialSource::kWebIdentity
                   : CredentialSource::kDefaultChain;
}

// Takes over `provider`.
Credentials AskProvider(aws_credentials_provider* provider) {
  if (provider == nullptr) return {};
  const auto owned = Own<aws_credentials_provider_release>(provider);
  // The callback owns it, since it may outlast the wait below.
  using Promise = std::promise<Credentials>;
  auto* const promise = new Promise;
  std::future<Credentials> answer = promise->get_future();
  const auto deliver = [](aws_credentials* found, int /*error*/, void* own) {
    Credentials credentials;
    if (found != nullptr) {
      credentials = {TextOf(aws_credentials_get_access_key_id(found)),
                     TextOf(aws_credentials_get_secret_access_key(found)),
                     TextOf(aws_credentials_get_session_token(found))};
      // Later times mean never, and overflow the clock.
      const uint64_t expiry =
          aws_credentials_get_expiration_timepoint_seconds(found);
      if (expiry < uint64_t{1} << 33)
        credentials.expiry = std::chrono::system_clock::from_time_t(expiry);
    }
    std::unique_ptr<Promise>(static_cast<Promise*>(own))
        ->set_value(credentials);
  };
  if (aws_credentials_provider_get_credentials(provider, deliver, promise) !=
      AWS_OP_SUCCESS)
    deliver(nullptr, 0, promise);
  return answer.get();
}

// For STS, and for a container's endpoint.
auto MakeTlsContext(const std::string& ca_bundle) {
  aws_tls_ctx_options options;
  aws_tls_ctx_options_init_default_client(&options, Allocator());
  const TrustStore trust = TrustStore::FromEnvironment(ca_bundle);
  if (!trust.file.empty()) {
    aws_tls_ctx_options_override_default_trust_store_from_path(
        &options, nullptr, trust.file.c_str());
  }
  auto context =
      Own<aws_tls_ctx_release>(aws_tls_client_ctx_new(Allocator(), &options));
  aws_tls_ctx_options_clean_up(&options);
  return context;
}

// The default chain passes over a provider that fails, and would then give the
// credentials of another identity.
aws_credentials_provider* NewProvider(CredentialSource source,
                                      aws_client_bootstrap* bootstrap,
                                      aws_tls_ctx* tls) {
  if (source == CredentialSource::kProfilesRole) {
    const aws_credentials_provider_profile_options options = {
        .bootstrap = bootstrap, .tls_ctx = tls};
    return aws_credentials_provider_new_profile(Allocator(), &options);
  }
  if (source == CredentialSource::kProgram) {
    const aws_credentials_provider_process_options options = {};
    return aws_credentials_provider_new_process(Allocator(), &options);
  }
  if (source == CredentialSource::kWebIdentity) {
    const aws_credentials_provider_sts_web_identity_options options = {
        .bootstrap = bootstrap, .tls_ctx = tls};
    return aws_credentials_provider_new_sts_web_identity(Allocator(), &options);
  }
  const aws_credentials_provider_chain_default_options options = {
      .bootstrap = bootstrap, .tls_ctx = tls};
  return aws_credentials_provider_new_chain_default(Allocator(), &options);
}

Credentials AskSource(const AwsProfile& profile) {
  const auto loop = Own<aws_event_loop_group_release>(
      aws_event_loop_group_new_default(Allocator(), 1, nullptr));
  if (loop == nullptr) return {};
  const aws_host_resolver_default_options resolver_options = {
      .max_entries = 4, .el_group = loop.get()};
  const auto resolver = Own<aws_host_resolver_release>(
      aws_host_resolver_new_default(Allocator(), &resolver_options));
  const aws_client_bootstrap_options bootstrap_options = {
      .event_loop_group = loop.get(), .host_resolver = resolver.get()};
  const auto bootstrap = Own<aws_client_bootstrap_release>(
      aws_client_bootstrap_new(Allocator(), &bootstrap_options));
  const auto tls = [&] {
    const ForkGuard guard;
    return MakeTlsContext(profile.ca_bundle);
  }();
  return AskProvider(NewProvider(profile.source, bootstrap.get(), tls.get()));
}

}  // namespace

absl::StatusOr<AwsProfile> ReadAwsProfile() {
  const auto config = ReadProfiles(
      aws_get_config_file_path(Allocator(), nullptr), AWS_PST_CONFIG);
  const auto keys = ReadProfiles(
      aws_get_credentials_file_path(Allocator(), nullptr), AWS_PST_CREDENTIALS);
  const auto merged =
      Own<aws_profile_collection_release>(aws_profile_collection_new_from_merge(
          Allocator(), config.get(), keys.get()));
  const auto name =
      Own<aws_string_destroy>(aws_get_profile_name(Allocator(), nullptr));
  if (merged == nullptr || name == nullptr)
    return LastAwsError("read AWS's profiles");
  const aws_profile* const profile =
      aws_profile_collection_get_profile(merged.get(), name.get());
  if (const std::string chosen = Environment({"AWS_PROFILE"});
      profile == nullptr && !chosen.empty() && chosen != "default") {
    return FailedPrecondition("AWS_PROFILE names '", Printable(chosen),
                              "', but AWS's config files have no such profile");
  }
  const auto has = [profile](const char* property) {
    return !PropertyOf(profile, property).empty();
  };
  // The chain would pass over it, to the machine's role or to no credentials.
  if ((has("sso_account_id") || has("login_session")) && !has("role_arn") &&
      !has("credential_process") && !has("aws_access_key_id") &&
      Environment({"AWS_ACCESS_KEY_ID"}).empty()) {
    return FailedPrecondition(
        "an AWS profile that signs in with a browser cannot be used directly; "
        "use another that has `credential_process = aws configure "
        "export-credentials --profile ",
        Printable(aws_string_c_str(name.get())), "`");
  }
  MF_ASSIGN_OR_RETURN(std::string endpoint,
                      S3EndpointOf(config.get(), profile));
  return AwsProfile{
      .region =
          SettingOf({"AWS_REGION", "AWS_DEFAULT_REGION"}, profile, "region"),
      .endpoint = std::move(endpoint),
      .ca_bundle = SettingOf({"AWS_CA_BUNDLE"}, profile, "ca_bundle"),
      .source = SourceOf(profile)};
}

Credentials FetchCredentials(const AwsProfile& profile) {
  // The chain starts with these too, but takes threads and a TLS context.
  const aws_credentials_provider_environment_options options = {};
  Credentials credentials = AskProvider(
      aws_credentials_provider_new_environment(Allocator(), &options));
  if (!credentials.is_anonymous()) return credentials;
  // The provider is made anew each time, and its threads are joined, so that a
  // child of fork() does not depend on any.
  credentials = AskSource(profile);
  aws_thread_join_all_managed();
  return credentials;
}

absl::StatusOr<std::vector<std::string>> SignS3Request(
    const Credentials& credentials, const std::string& region,
    const std::string& host, const std::string& target) {
  const ForkGuard guard;
  const auto keys = Own<aws_credentials_release>(aws_credentials_new(
      Allocator(), CursorOf(credentials.key_id), CursorOf(credentials.secret),
      CursorOf(credentials.token), UINT64_MAX));
  const auto request =
      Own<aws_http_message_release>(aws_http_message_new_request(Allocator()));
  if (keys == nullptr || request == nullptr)
    return LastAwsError("sign the request");
  aws_http_message_set_request_method(request.get(), aws_http_method_get);
  aws_http_message_set_request_path(request.get(), CursorOf(target));
  aws_http_message_add_header(request.get(),
                              {CursorOf("Host"), CursorOf(host)});
  const auto signable = Own<aws_signable_destroy>(
      aws_signable_new_http_request(Allocator(), request.get()));

  // With no flag set, the path is signed as it is sent, which S3 needs.
  aws_signing_config_aws config = {
      .config_type = AWS_SIGNING_CONFIG_AWS,
      .algorithm = AWS_SIGNING_ALGORITHM_V4,
      .signature_type = AWS_ST_HTTP_REQUEST_HEADERS,
      .region = CursorOf(region),
      .service = CursorOf("s3"),
      .signed_body_value = g_aws_signed_body_value_empty_sha256,
      .signed_body_header = AWS_SBHT_X_AMZ_CONTENT_SHA256,
      .credentials = keys.get()};
  aws_date_time_init_now(&config.date);
  // Since the credentials are given, this runs before the call returns.
  const auto apply = [](aws_signing_result* result, int /*error*/, void* own) {
    if (result == nullptr) return;
    aws_apply_signing_result_to_http_request(
        static_cast<aws_http_message*>(own), Allocator(), result);
  };
  if (signable == nullptr ||
      aws_sign_request_aws(Allocator(), signable.get(),
                           reinterpret_cast<aws_signing_config_base*>(&config),
                           apply, request.get()) != AWS_OP_SUCCESS ||
      aws_http_message_get_header_count(request.get()) == 1)
    return LastAwsError("sign the request");

  std::vector<std::string> headers(
      aws_http_message_get_header_count(request.get()));
  for (size_t i = 0; i < headers.size(); ++i) {
    aws_http_header header = {};
    aws_http_message_get_header(request.get(), &header, i);
    headers[i] = TextOf(header.name) + ": " + TextOf(header.value);
  }
  return headers;
}

}  // namespace mirrorfeed::internal::remote
