#include "objectstore_support.hpp"

#include <filesystem>
#include <fstream>

#include <sys/stat.h>

namespace jsonlake::objectstore {
namespace {

using testing::ElementsAre;

class LocalFiles : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_NE(mkdtemp(root.data()), nullptr);
        root = std::filesystem::canonical(root);
        std::filesystem::create_directories(root + "/sub/deep");
        std::filesystem::create_directory(root + "/folder.json");
        std::filesystem::create_directory_symlink(root, root + "/loop");
        ASSERT_EQ(mkfifo((root + "/pipe.json").c_str(), 0600), 0);
        for (const char *name : {"/b.json", "/a.json", "/a.txt", "/sub/c.json", "/sub/deep/d.json"})
            std::ofstream(root + name) << name;
    }
    void TearDown() override { std::filesystem::remove_all(root); }

    std::unique_ptr<Store> store(const std::string &pattern) const {
        return connect(Location::parse(root + pattern), {}, stop.get_token());
    }

    std::vector<std::string> names(const std::string &pattern) const {
        std::vector<std::string> found;
        for (const Object &object : store(pattern)->list())
            found.push_back(object.name.substr(root.size()));
        return found;
    }

    std::string root = testing::TempDir() + "jsonlake-XXXXXX";
    std::stop_source stop;
};

TEST_F(LocalFiles, ListsRegularFilesInOrder) {
    EXPECT_THAT(names("/*.json"), ElementsAre("/a.json", "/b.json"));
    EXPECT_THAT(names("/s?b/*/*"), ElementsAre("/sub/deep/d.json"));
    EXPECT_THAT(names("/*.csv"), ElementsAre());
    EXPECT_THAT(names("/missing/*"), ElementsAre());
    EXPECT_THAT(names("/missing"), ElementsAre());
}

TEST_F(LocalFiles, FollowsLinksOnlyToLimitedDepth) {
    EXPECT_THAT(names("/*/?.json"), ElementsAre("/a.json", "/b.json", "/sub/c.json"));
    EXPECT_THAT(names("/**/*.json"), ElementsAre("/a.json", "/b.json", "/sub/c.json", "/sub/deep/d.json"));
}

TEST_F(LocalFiles, ReadsAndDescribes) {
    EXPECT_EQ(read_first(*store("/a.json")), "/a.json");
    const Object before = store("/a.json")->list().at(0);
    EXPECT_EQ(before.size, 7U);
    std::ofstream(root + "/a.json") << "{}";
    EXPECT_NE(store("/a.json")->list().at(0).version, before.version);
}

TEST_F(LocalFiles, HaveOneNameWhateverTheSpelling) {
    std::filesystem::create_symlink("a.json", root + "/alias.json");
    for (const char *spelling :
         {"//a.json", "/./a.js*", "/sub/../a.json", "/loop/a.json", "/alias.json", "/l*/a*.json"})
        EXPECT_THAT(names(spelling), ElementsAre("/a.json"));
    std::ofstream(root + "/caf\xE9") << "{}";
    EXPECT_THAT(names("/caf*"), ElementsAre("/caf%E9"));
}

TEST_F(LocalFiles, MustNotChangeWhileRead) {
    const auto files = store("/a.json");
    const Object listed = files->list().at(0);
    const auto reader = files->open_stored(listed);
    std::ofstream(root + "/a.json", std::ios::app) << "more";
    EXPECT_THAT(error_of([&] { read_all(*reader); }).hint, testing::HasSubstr("changed"));
    EXPECT_THAT(error_of([&] { files->open_stored(listed); }).hint, testing::HasSubstr("changed"));
}

TEST_F(LocalFiles, AreWrittenWholeOrNotAtAll) {
    const auto files = store("/new/**");
    files->write(root + "/new/deep/a", "{}");
    EXPECT_EQ(read_first(*files), "{}");
    files->remove(root + "/new/deep/a");
    stop.request_stop();
    EXPECT_EQ(error_of([&] { files->write(root + "/new/deep/b", "{}"); }).sqlstate, sqlstate::query_canceled);
    EXPECT_TRUE(std::filesystem::is_empty(root + "/new/deep"));
}

TEST_F(LocalFiles, RefusesWhatIsNoRegularFile) {
    EXPECT_EQ(error_of([&] { read_first(*store("/pipe.json")); }).detail, "It is not a regular file.");
    EXPECT_EQ(error_of([&] { read_first(*store("/sub")); }).detail, "It is a folder.");
}

TEST_F(LocalFiles, Stops) {
    stop.request_stop();
    EXPECT_EQ(error_of([&] { names("/**"); }).sqlstate, sqlstate::query_canceled);
    EXPECT_EQ(error_of([&] { read_first(*store("/a.json")); }).sqlstate, sqlstate::query_canceled);
}

} // namespace
} // namespace jsonlake::objectstore
