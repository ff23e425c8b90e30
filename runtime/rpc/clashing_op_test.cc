#include <unistd.h>

#include <cstdlib>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/server.h"

namespace tensord {
namespace {

constexpr char kError[] = "clashing_op_testing.cc:9: Cannot register the op MatMul";

TEST(ClashingOpTest, NoServerStarts) {
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(Server::Start("worker|localhost:0", "worker", 0), kAlreadyExists, kError);
  }
}

TEST(ClashingOpTest, TheBinaryExitsWithTheError) {
  EXPECT_EXIT(execl(std::getenv("SERVER"), "server", "--cluster_spec=worker|localhost:0", nullptr),
              testing::ExitedWithCode(EXIT_FAILURE), kError);
}

}  // namespace
}  // namespace tensord
