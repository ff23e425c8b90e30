#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/server.h"
#include "tensord/runtime/testing/tls_testing.h"

namespace tensord {
namespace {

TlsOptions NewIdentity(const std::string& name) {
  const TlsFiles files = WriteSelfSignedIdentity(name);
  return {files.cert, files.key, files.ca, /*only=*/true};
}

class GrpcSessionTlsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(*definition_.mutable_cluster(), ParseClusterSpec("ps|localhost:0"));
    definition_.set_job_name("ps");
    ASSERT_OK_AND_ASSIGN(server_, Server::Start(definition_, member_));
    // In another spelling, or the client would find the server in this process and skip TLS.
    target_ = "grpc://LOCALHOST" + server_->target().substr(server_->target().rfind(':'));
  }

  const TlsOptions member_ = NewIdentity("member");
  tensorflow::ServerDef definition_;
  std::unique_ptr<Server> server_;
  std::string target_;
};

TEST_F(GrpcSessionTlsTest, AClientWithTheCertificateIsServed) {
  ASSERT_OK_AND_ASSIGN(const auto session, GrpcSession::Create(target_, {}, {}, member_));
  ASSERT_OK_AND_ASSIGN(const auto devices, session->ListDevices());
  EXPECT_EQ(devices.size(), 1);
  EXPECT_OK(GrpcSession::Reset(target_, {}, {}, member_));
}

TEST_F(GrpcSessionTlsTest, OtherClientsAreNot) {
  tensorflow::ConfigProto config;
  config.set_operation_timeout_in_ms(500);
  TlsOptions stranger = NewIdentity("stranger");
  stranger.ca = member_.ca;
  EXPECT_ERROR(GrpcSession::Create(target_, {}, config, stranger), kDeadlineExceeded, "");
  EXPECT_ERROR(GrpcSession::Create(target_, {}, config), kDeadlineExceeded, "");
}

TEST_F(GrpcSessionTlsTest, EmptyOptionsDoNotMeanPlainText) {
  EXPECT_ERROR(Server::Start(definition_, {}), kInvalidArgument, "TLS cert: ");
  EXPECT_ERROR(GrpcSession::Create(target_, {}, {}, {}), kInvalidArgument, "TLS cert: ");
}

}  // namespace
}  // namespace tensord
