#include "tensord/lib/io/glob.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/file_system.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using testing::ElementsAre;

TEST(Glob, MatchesEachLevelAndKeepsTheScheme) {
  const std::string root = "file://" + testing::TempDir() + "glob/";
  for (const char* name : {"b/x", "a/x", "a/y", "*/x"}) {
    ASSERT_OK(Files().MakeDirectories(root + name));
  }
  EXPECT_THAT(Glob(root + "[a-z]/x").value(), ElementsAre(root + "a/x", root + "b/x"));
  EXPECT_THAT(Glob(root + "\\*/?").value(), ElementsAre(root + "*/x"));
  EXPECT_THAT(Glob(root + "absent/*").value(), ElementsAre());
  EXPECT_THAT(Glob("").value(), ElementsAre());
  EXPECT_ERROR(Glob("unknown://*"), kUnimplemented, "scheme 'unknown'");
}

}  // namespace
}  // namespace tensord
