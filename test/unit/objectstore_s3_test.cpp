#include "objectstore/s3_request.hpp"
#include "objectstore/s3_xml.hpp"
#include "objectstore_support.hpp"

namespace jsonlake::objectstore {
namespace {

using testing::HasSubstr;

// The keys, time and signatures are those of Amazon's examples for Signature Version 4.
std::string example_authorization(std::string_view key, const Query &query, Headers headers = {}) {
    constexpr std::time_t may_24_2013 = 1369353600;
    const S3Bucket bucket("examplebucket", {.access_key_id = "AKIAIOSFODNN7EXAMPLE",
                                            .secret_access_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"});
    return bucket.get(key, query, std::move(headers), may_24_2013).headers.at("authorization");
}

std::string url_of(const std::string &bucket, const Credential &credential, std::string_view key = "k") {
    return S3Bucket(bucket, credential).get(key, {}, {}, 0).url;
}

TEST(S3Request, SignsAmazonsExamples) {
    EXPECT_EQ(example_authorization("test.txt", {}, {{"range", "bytes=0-9"}}),
              "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
              "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
              "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    EXPECT_THAT(example_authorization("", {{"prefix", "J"}, {"max-keys", "2"}}),
                HasSubstr("Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
    EXPECT_THAT(example_authorization("", {{"lifecycle", ""}}),
                HasSubstr("Signature=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
}

TEST(S3Request, SignsTheSessionToken) {
    const S3Bucket bucket("b", {.access_key_id = "id", .secret_access_key = "key", .session_token = "token"});
    const Headers headers = bucket.get("k", {}, {}, 0).headers;
    EXPECT_EQ(headers.at("x-amz-security-token"), "token");
    EXPECT_THAT(headers.at("authorization"), HasSubstr(";x-amz-security-token,"));
}

TEST(S3Request, IsAnonymousWithoutKeys) {
    EXPECT_TRUE(S3Bucket("b", {}).get("k", {}, {}, 0).headers.empty());
}

TEST(S3Request, AddressesBucketsAndKeys) {
    EXPECT_EQ(url_of("b", {.region = "eu-west-1"}), "https://b.s3.eu-west-1.amazonaws.com/k");
    EXPECT_EQ(url_of("b.c", {.region = "eu-west-1"}), "https://s3.eu-west-1.amazonaws.com/b.c/k");
    EXPECT_EQ(url_of("b", {.endpoint = "https://h/s3"}), "https://h/s3/b/k");
    EXPECT_EQ(url_of("b", {.endpoint = "http://h:9000"}, "d=1/../a +%é#"),
              "http://h:9000/b/d%3D1/../a%20%2B%25%C3%A9%23");
}

TEST(S3Xml, ReadsAPage) {
    const S3Page page = parse_s3_page(R"(<?xml version="1.0"?><ListBucketResult xmlns="x">
        <IsTruncated>true</IsTruncated><NextContinuationToken>a+b%3D</NextContinuationToken>
        <Contents><Key>a+b%2B&amp;</Key><Size>5000000000</Size><ETag>&quot;e&quot;</ETag></Contents>
        <EncodingType>url</EncodingType></ListBucketResult>)")
                            .value_or(S3Page{});
    EXPECT_EQ(page.continuation_token, "a+b%3D");
    ASSERT_EQ(page.objects.size(), 1U);
    EXPECT_EQ(page.objects[0].key, "a b+&");
    EXPECT_EQ(page.objects[0].size, 5'000'000'000U);
    EXPECT_EQ(page.objects[0].version, "\"e\"");
}

TEST(S3Xml, DecodesKeysOnlyWhenTold) {
    const S3Page page = parse_s3_page("<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>a+%20</Key>"
                                      "</Contents><Contents><Key> </Key></Contents></ListBucketResult>")
                            .value_or(S3Page{});
    ASSERT_EQ(page.objects.size(), 2U);
    EXPECT_EQ(page.objects[0].key, "a+%20");
    EXPECT_EQ(page.objects[1].key, " ");
}

TEST(S3Xml, RefusesIncompletePages) {
    for (const char *xml : {"", "<html/>", "<ListBucketResult><IsTruncated>false</IsTruncated>",
                            "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"})
        EXPECT_FALSE(parse_s3_page(xml)) << xml;
}

} // namespace
} // namespace jsonlake::objectstore
