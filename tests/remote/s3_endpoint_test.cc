// The other tests cannot see these URLs, since they never leave loopback.

#include "remote/src/s3_endpoint.h"

#include <gtest/gtest.h>

namespace mirrorfeed::internal::remote {
namespace {

TEST(S3Endpoint, AwsHasTheBucketInTheHostIfItsCertificateAllows) {
  EXPECT_EQ(BucketUrl("", "eu-west-1", "data-1").value(),
            "https://data-1.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(BucketUrl("", "cn-north-1", "data").value(),
            "https://data.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(BucketUrl("", "us-east-1", "a.b").value(),
            "https://s3.us-east-1.amazonaws.com/a.b");
  EXPECT_EQ(BucketUrl("", "us-east-1", "Old_Name").value(),
            "https://s3.us-east-1.amazonaws.com/Old_Name");
}

TEST(S3Endpoint, AnotherServerHasTheBucketInThePath) {
  EXPECT_EQ(BucketUrl("http://host:9000/s3/", "auto", "data").value(),
            "http://host:9000/s3/data");
}

TEST(S3Endpoint, WhatWouldChangeTheHostIsRefused) {
  EXPECT_FALSE(BucketUrl("", "host.invalid/", "data").ok());
  for (const char* endpoint : {"host:9000", "https://key@host", "http://a?b"})
    EXPECT_FALSE(BucketUrl(endpoint, "auto", "data").ok()) << endpoint;
}

TEST(S3Endpoint, KnowsAwsByTheHostAlone) {
  EXPECT_TRUE(IsAwsUrl("https://b.s3-eu-west-1.amazonaws.com/key"));
  EXPECT_TRUE(IsAwsUrl("https://s3.cn-north-1.amazonaws.com.cn/b/key"));
  for (const char* url :
       {"http://b.s3.amazonaws.com/key", "https://example.com/.amazonaws.com",
        "https://s3.amazonaws.com.example.com/key",
        "https://s3.amazonaws.com@example.com/key",
        "https://example.com?.amazonaws.com"})
    EXPECT_FALSE(IsAwsUrl(url)) << url;
}

}  // namespace
}  // namespace mirrorfeed::internal::remote
