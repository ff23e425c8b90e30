#include "tensord/runtime/rpc/tls_credentials.h"

#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "openssl/evp.h"
#include "openssl/pem.h"
#include "openssl/x509.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/core/cluster_spec.h"
#include "tensord/runtime/rpc/grpc_session.h"
#include "tensord/runtime/rpc/server.h"

namespace tensord {
namespace {

// A certificate for localhost that is its own authority, in one file with its key.
TlsOptions NewIdentity(const std::string& name) {
  const std::string path = testing::TempDir() + name + ".pem";
  EVP_PKEY* key = EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256");
  X509* certificate = X509_new();
  X509_NAME* subject = X509_get_subject_name(certificate);
  X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("localhost"), -1, -1, 0);
  X509_set_issuer_name(certificate, subject);
  X509_gmtime_adj(X509_getm_notBefore(certificate), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate), 3600);
  X509_set_pubkey(certificate, key);
  X509_sign(certificate, key, EVP_sha256());
  BIO* file = BIO_new_file(path.c_str(), "w");
  PEM_write_bio_X509(file, certificate);
  PEM_write_bio_PrivateKey(file, key, nullptr, nullptr, 0, nullptr, nullptr);
  BIO_free(file);
  X509_free(certificate);
  EVP_PKEY_free(key);
  return {path, path, path, /*only=*/true};
}

class TlsCredentialsTest : public testing::Test {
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

TEST_F(TlsCredentialsTest, AClientWithTheCertificateIsServed) {
  ASSERT_OK_AND_ASSIGN(const auto session, GrpcSession::Create(target_, {}, {}, member_));
  ASSERT_OK_AND_ASSIGN(const auto devices, session->ListDevices());
  EXPECT_EQ(devices.size(), 1);
  EXPECT_OK(GrpcSession::Reset(target_, {}, {}, member_));
}

TEST_F(TlsCredentialsTest, OtherClientsAreNot) {
  tensorflow::ConfigProto config;
  config.set_operation_timeout_in_ms(500);
  TlsOptions stranger = NewIdentity("stranger");
  stranger.ca = member_.ca;
  EXPECT_ERROR(GrpcSession::Create(target_, {}, config, stranger), kDeadlineExceeded, "");
  EXPECT_ERROR(GrpcSession::Create(target_, {}, config), kDeadlineExceeded, "");
}

TEST_F(TlsCredentialsTest, EmptyOptionsDoNotMeanPlainText) {
  EXPECT_ERROR(Server::Start(definition_, {}), kInvalidArgument, "TLS cert: ");
  EXPECT_ERROR(GrpcSession::Create(target_, {}, {}, {}), kInvalidArgument, "TLS cert: ");
}

}  // namespace
}  // namespace tensord
