// Builds requests and reads answers. Nothing is sent.
#include "objectstore/service.hpp"
#include "objectstore_support.hpp"

namespace jsonlake::objectstore {
namespace {

using testing::HasSubstr;

std::unique_ptr<Service> service_of(std::string_view location, const Credential &credential = {}) {
    return make_service(Location::parse(location), credential);
}

// The keys, time and signatures are those of Amazon's examples for Signature Version 4.
std::string example_authorization(Operation operation) {
    constexpr std::time_t may_24_2013 = 1369353600;
    const auto service =
        service_of("s3://examplebucket", {.access_key_id = "AKIAIOSFODNN7EXAMPLE",
                                          .secret_access_key = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"});
    return service->request(std::move(operation), may_24_2013).headers.at("authorization");
}

std::string url_of(std::string_view location, const Credential &credential = {}) {
    return service_of(location, credential)->request({.key = Location::parse(location).key()}, 0).url;
}

Page page_of(std::string_view location, std::string_view answer) {
    return service_of(location, {.account = "a"})->parse_page(answer).value_or(Page{});
}

TEST(S3Service, SignsAmazonsExamples) {
    EXPECT_EQ(example_authorization({.key = "test.txt", .headers = {{"range", "bytes=0-9"}}}),
              "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
              "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
              "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    EXPECT_THAT(example_authorization({.query = {{"prefix", "J"}, {"max-keys", "2"}}}),
                HasSubstr("Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
    EXPECT_THAT(example_authorization({.query = {{"lifecycle", ""}}}),
                HasSubstr("Signature=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
}

TEST(S3Service, IsAnonymousWithoutKeys) {
    EXPECT_TRUE(service_of("s3://b")->request({.key = "k"}, 0).headers.empty());
}

TEST(Services, AddressBucketsAndKeys) {
    EXPECT_EQ(url_of("s3://b/k"), "https://b.s3.amazonaws.com/k");
    EXPECT_EQ(url_of("s3://b/k", {.region = "eu-west-1"}), "https://b.s3.eu-west-1.amazonaws.com/k");
    EXPECT_EQ(url_of("s3://b.c/k", {.region = "eu-west-1"}), "https://s3.eu-west-1.amazonaws.com/b.c/k");
    EXPECT_EQ(url_of("s3://b/k", {.endpoint = "https://h/s3"}), "https://h/s3/b/k");
    EXPECT_EQ(url_of("s3://b/d=1/../a +%é#", {.endpoint = "http://h:9000"}),
              "http://h:9000/b/d%3D1/../a%20%2B%25%C3%A9%23");
    EXPECT_EQ(url_of("gs://b/k"), "https://storage.googleapis.com/b/k");
    EXPECT_EQ(url_of("az://c/k", {.account = "a", .sas_token = "?sv=1&sig=x%2B"}),
              "https://a.blob.core.windows.net/c/k?sv=1&sig=x%2B");
    EXPECT_EQ(url_of("https://h/n/s/b/b/o/a%2Fb c"), "https://h/n/s/b/b/o/a/b%20c");
    EXPECT_EQ(url_of("https://h/n/s/b/b/o/k", {.par_token = "t"}), "https://h/p/t/n/s/b/b/o/k");
    EXPECT_THAT(error_of([] { url_of("az://c/k"); }).hint, HasSubstr("account"));
}

TEST(S3Service, ReadsAPage) {
    const Page page = page_of("s3://b", R"(<?xml version="1.0"?><ListBucketResult xmlns="x">
        <IsTruncated>true</IsTruncated><NextContinuationToken>a+b%3D</NextContinuationToken>
        <Contents><Key>a+b%2B&amp;</Key><Size>5000000000</Size><ETag>&quot;e&quot;</ETag></Contents>
        <EncodingType>url</EncodingType></ListBucketResult>)");
    EXPECT_EQ(page.next, (Query{{"continuation-token", "a+b%3D"}}));
    ASSERT_EQ(page.objects.size(), 1U);
    EXPECT_EQ(page.objects[0].key, "a b+&");
    EXPECT_EQ(page.objects[0].size, 5'000'000'000U);
    EXPECT_EQ(page.objects[0].version, "\"e\"");
}

TEST(S3Service, DecodesKeysOnlyWhenTold) {
    const Page page = page_of("s3://b", "<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>a+%20</Key>"
                                        "</Contents><Contents><Key> </Key></Contents></ListBucketResult>");
    ASSERT_EQ(page.objects.size(), 2U);
    EXPECT_EQ(page.objects[0].key, "a+%20");
    EXPECT_EQ(page.objects[1].key, " ");
}

TEST(AzureService, ReadsAPage) {
    const Page page = page_of("az://c", "\xEF\xBB\xBF"
                                        R"(<EnumerationResults><Blobs>
        <Blob><Name>d</Name><Properties><ResourceType>directory</ResourceType></Properties></Blob>
        <Blob><Name Encoded="true">a%EF%BF%BF</Name><Properties><Etag>0x1</Etag></Properties></Blob>
        </Blobs><NextMarker>2!a</NextMarker></EnumerationResults>)");
    EXPECT_EQ(page.next, (Query{{"marker", "2!a"}}));
    ASSERT_EQ(page.objects.size(), 1U);
    EXPECT_EQ(page.objects[0].key, "a\xEF\xBF\xBF");
    EXPECT_EQ(page.objects[0].version, "\"0x1\"");
}

TEST(Services, RefuseIncompletePages) {
    for (const char *location : {"s3://b", "az://c", "https://h/n/s/b/b/o/"})
        for (const char *answer : {"", "<html/>", "{}", "{\"objects\":[", "<EnumerationResults><Blobs/>",
                                   "<ListBucketResult><IsTruncated>false</IsTruncated>",
                                   "<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"})
            EXPECT_FALSE(service_of(location, {.account = "a"})->parse_page(answer)) << location << answer;
}

} // namespace
} // namespace jsonlake::objectstore
