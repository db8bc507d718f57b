#include "objectstore/location.hpp"
#include "objectstore/pattern.hpp"
#include "objectstore_support.hpp"

namespace jsonlake::objectstore {
namespace {

using testing::HasSubstr;
using testing::Not;

bool matches(const std::string &pattern, std::string_view path) {
    return Pattern(pattern).matches(path);
}

bool is_under(std::string_view location, std::string_view prefix) {
    return Location::parse(location).is_under(Location::parse_prefix(prefix));
}

TEST(Pattern, StarStaysInItsFolder) {
    EXPECT_TRUE(matches("a/*.json", "a/b.json"));
    EXPECT_TRUE(matches("a/*.json", "a/.json"));
    EXPECT_TRUE(matches("*/x*y*", "a/xyxy"));
    EXPECT_FALSE(matches("a/*.json", "a/b/c.json"));
    EXPECT_FALSE(matches("a/*.json", "a/b.json.gz"));
    EXPECT_FALSE(matches("abc*", "ab"));
}

TEST(Pattern, QuestionMarkIsOneCharacter) {
    EXPECT_TRUE(matches("a?c", "abc"));
    EXPECT_TRUE(matches("a?c", "a€c"));
    EXPECT_FALSE(matches("a?c", "ac"));
    EXPECT_FALSE(matches("a?c", "a/c"));
    EXPECT_FALSE(matches("*??", "€"));
}

TEST(Pattern, DoubleStarCrossesFolders) {
    EXPECT_TRUE(matches("a/**.json", "a/b/c/d.json"));
    EXPECT_TRUE(matches("a/**/d", "a/b/c/d"));
    EXPECT_TRUE(matches("a/**/d", "a/d"));
    EXPECT_TRUE(matches("**/d", "d"));
    EXPECT_FALSE(matches("a/**/d", "a/cd"));
    EXPECT_FALSE(matches("a**/d", "ad"));
}

TEST(Pattern, OtherCharactersAreLiteral) {
    EXPECT_TRUE(matches("*[a]\\{b}", "x[a]\\{b}"));
    EXPECT_FALSE(matches("*[a]", "a"));
}

TEST(Pattern, ManyStarsDoNotBacktrack) {
    std::string pattern;
    for (int i = 0; i < 200; ++i)
        pattern += "*a**a";
    EXPECT_FALSE(matches(pattern + "b", std::string(1000, 'a')));
}

TEST(Pattern, RulesOutFolders) {
    const Pattern pattern("/a/day=*/x/*.json");
    EXPECT_TRUE(pattern.may_match_in("/a/"));
    EXPECT_TRUE(pattern.may_match_in("/a/day=1/x/"));
    EXPECT_FALSE(pattern.may_match_in("/a/other/"));
    EXPECT_FALSE(pattern.may_match_in("/a/day=1/x/deeper/"));
}

TEST(Location, DisplaysWithoutSecrets) {
    EXPECT_EQ(Location::parse("file:///a/b c?.json").display(), "/a/b c?.json");
    EXPECT_EQ(Location::parse("S3://bucket/a%20?.json").display(), "s3://bucket/a%20?.json");
    EXPECT_EQ(Location::parse("https://me:secret@Host:443/a?sig=secret*#f").display(), "https://host/a");
    EXPECT_EQ(Location::parse("http://[::1]:9000").display(), "http://[::1]:9000/");
    EXPECT_EQ(Location::parse("https://H/p/secret/n/s/b/b/o/d%3D1%2Fa b?*").display(),
              "https://h/n/s/b/b/o/d=1/a%20b?*");
    EXPECT_TRUE(Location::parse("file://localhost/a").is_local());
    EXPECT_FALSE(Location::parse("s3://a/b").is_local());
}

TEST(Location, RefusesWithoutQuoting) {
    for (const char *text : {"", "secret.json", "file://secret/a", "s3://", "s3://../secret", "s3://id:secret@b/k",
                             "http://h/*.json?secret", "http://h/a b?secret", "http://me:secret/x@h/", "a?secret=x://y",
                             "az://c/k?sv=1&sig=secret", "s3://b/k?region=r&s3_secret_access_key=secret",
                             "gs://b/k?X-Goog-Signature=secret", "http://h/p/../n/s/b/b/o/secret",
                             "http://h/x/../p/secret/n/s/b/b/o/k", "http://secret@h/n/s/b/b/o/k"}) {
        const Error error = error_of([&] { Location::parse(text); });
        EXPECT_EQ(error.sqlstate, sqlstate::invalid_parameter_value) << text;
        EXPECT_THAT(all_text(error), Not(HasSubstr("secret"))) << text;
    }
    EXPECT_EQ(error_of([] { Location::parse("ftp://h/a"); }).message, "location scheme \"ftp\" is not supported");
}

TEST(Location, PrefixIsPlainAndRemote) {
    for (const char *text :
         {"/data/", "s3://b/*", "s3://b/a/../", "http://h/?a", "http://me@h/", "http://h/p/t/n/s/b/b/o/"})
        EXPECT_EQ(error_of([&] { Location::parse_prefix(text); }).message, "invalid location") << text;
}

TEST(Location, LiesUnderItsFolders) {
    EXPECT_TRUE(is_under("s3://a/**", "s3://a"));
    EXPECT_TRUE(is_under("s3://a/b/c..d/*.json", "s3://a/b/"));
    EXPECT_TRUE(is_under("s3://a/b/c", "s3://a/b"));
    EXPECT_TRUE(is_under("s3://a/b.json", "s3://a/b.json"));
    EXPECT_TRUE(is_under("http://h/p/t/n/s/b/b/o/a%2F*", "http://h/n/s/b/b/o/a"));
    EXPECT_TRUE(is_under("http://h/n/s/b/b/o/*", "http://h/n/s/"));
    EXPECT_TRUE(is_under("http://H:80/a/b?next=../c", "http://h/a/"));
}

TEST(Location, LookAlikesLieOutside) {
    EXPECT_FALSE(is_under("s3://ab/k", "s3://a"));
    EXPECT_FALSE(is_under("s3://a/bc", "s3://a/b"));
    EXPECT_FALSE(is_under("s3://a/b*/c", "s3://a/b"));
    EXPECT_FALSE(is_under("gs://a/k", "s3://a"));
    EXPECT_FALSE(is_under("http://h/n/s/b/b/o/a*", "http://h/n/s/b/b/o/a"));
    EXPECT_FALSE(is_under("http://h:8080/", "http://h:80"));
    EXPECT_FALSE(is_under("http://h/a", "https://h/"));
    EXPECT_FALSE(is_under("http://h.other/a", "http://h"));
    EXPECT_FALSE(is_under("http://h:80@other/a", "http://h:80"));
}

TEST(Location, ParentStepsLieOutside) {
    for (const std::string step : {"../", "%2e%2E/", ".%2e%2f", "%252e%252e/", "..\\", "..%5c", "..;x/"}) {
        EXPECT_FALSE(is_under("http://h/a/" + step + "b", "http://h/a/")) << step;
        EXPECT_FALSE(is_under("http://h/n/s/b/b/o/a/" + step + "b", "http://h/n/s/b/b/o/a/")) << step;
        EXPECT_FALSE(is_under("s3://h/a/" + step + "b", "s3://h/a/")) << step;
    }
}

} // namespace
} // namespace jsonlake::objectstore
