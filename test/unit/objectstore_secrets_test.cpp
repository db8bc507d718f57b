#include "objectstore/secrets.hpp"
#include "objectstore_support.hpp"

namespace jsonlake::objectstore {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string name_of(const std::string &query) {
    return Location::parse("https://h/a?" + query).display();
}

TEST(Secrets, SignaturesDoNotChangeAName) {
    for (const char *query :
         {"X-Amz-Date=1&X-Amz-Signature=2", "sv=1&se=2&sp=r&sig=3", "Expires=1&Signature=2", "token=1"})
        EXPECT_EQ(name_of(query), "https://h/a");
    EXPECT_EQ(name_of("day=1&sig=1"), name_of("sig=2&day=1"));
}

TEST(Secrets, OtherParametersChangeANameAndStayHidden) {
    for (const std::string parameter : {"day=", "key=", "pageToken=", "st="}) {
        EXPECT_NE(name_of(parameter + "hush1"), name_of(parameter + "hush2"));
        EXPECT_THAT(name_of(parameter + "hush1"), Not(HasSubstr("hush")));
    }
}

TEST(Secrets, AreMaskedInUrls) {
    EXPECT_EQ(redact_urls("f('https://me:p@ss@h/a?day=1&X-Amz-Signature=s', 'http://h/p/t/n/s/b/b/o/*')"),
              "f('https://***@h/a?day=1&X-Amz-Signature=***', 'http://h/p/***/n/s/b/b/o/*')");
    EXPECT_EQ(redact_web_queries("f('HTTPS://h/a?code=1&b', 's3://b/a?.json', 'http://h/?x') ?"),
              "f('HTTPS://h/a?***', 's3://b/a?.json', 'http://h/?***') ?");
    EXPECT_EQ(redact_urls("s3://id:se/cr+et@bucket/a"), "s3://***@bucket/a");
    for (const char *plain : {"", "://", "http://h:1/a@b", "http://[::1]/a@b", "s3://b/a?/key=1/*",
                              "https://h/a@b?day=1&", "https://h/p/a.json"})
        EXPECT_EQ(redact_urls(plain), plain);
}

TEST(Secrets, AreMaskedInAQueryThatIsPartedFromItsUrl) {
    for (const std::string start :
         {"'https://h/a b.json?sv=1&sig=", "'https://h/O''Neil.json?X-Amz-Signature=", "base || '.json?token=",
          "'https://h/a?sv=1&amp;sig=", "'https://h/a?X-Amz-Date=1\\u0026X-Amz-Security-Token="})
        EXPECT_EQ(redact_urls(start + "a%2Fb=&day=1'"), start + "***&day=1'");
    for (const char *plain : {"=", "key=1", "WHERE a.key=b.key AND signature=1", "'?key=' || key"})
        EXPECT_EQ(redact_urls(plain), plain);
}

TEST(Secrets, AreMaskedUnderAnyNameInUserMappings) {
    EXPECT_EQ(redact_user_mappings("ALTER USER MAPPING FOR r SERVER s OPTIONS (secret 'a)', key = E'b', c'd'); f('e')"),
              "ALTER USER MAPPING FOR r SERVER s OPTIONS (secret ***, key = ***, c***); f('e')");
    for (const char *plain :
         {"", "OPTIONS (a 'b')", "user mapping", "user mapping options", "user mapping options 'a'"})
        EXPECT_EQ(redact_user_mappings(plain), plain);
}

TEST(Secrets, AreMaskedInOptions) {
    for (const std::string constant :
         {"'a'", "''''", "'''a'", "'a''b'", "E'a\\'b'", "$$a'b$$", "$k$a$$\nb$k$", "''a''", "''a''''b''"})
        EXPECT_EQ(redact_option("(SAS_token\n" + constant + ", b 'c')", "sas_token"), "(SAS_token\n***, b 'c')")
            << constant;
    EXPECT_EQ(redact_option("\"sas_token\" 'open", "sas_token"), "\"sas_token\" ***");
    for (const char *plain : {"DROP sas_token)", "name = 'sas_token' OR 'b'", "sas_token $1, $2", "sas_token"})
        EXPECT_EQ(redact_option(plain, "sas_token"), plain);
}

} // namespace
} // namespace jsonlake::objectstore
