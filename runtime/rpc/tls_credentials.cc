#include "tensord/runtime/rpc/tls_credentials.h"

#include <cerrno>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "grpcpp/security/tls_certificate_provider.h"
#include "grpcpp/security/tls_credentials_options.h"
#include "openssl/bio.h"
#include "openssl/err.h"
#include "openssl/evp.h"
#include "openssl/pem.h"
#include "openssl/x509.h"

namespace tensord {
namespace {

constexpr unsigned kReloadSeconds = 1;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// By default OpenSSL would ask on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) { return -1; }

// The first object in the file that `read` takes.
template <typename T>
absl::StatusOr<Owned<T>> ReadPem(std::string_view field, const std::string& path,
                                 std::string_view kind,
                                 T* (*read)(BIO*, T**, pem_password_cb*, void*),
                                 void (*release)(T*)) {
  if (path.empty()) return InvalidArgument(field, ": want the path of ", kind, ", got none");
  const Owned<BIO> file(BIO_new_file(path.c_str(), "r"), BIO_free_all);
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    return InvalidArgument(field, ": cannot read ", path, ": ", cause);
  }
  Owned<T> object(read(file.get(), nullptr, NoPassword, nullptr), release);
  if (!object) return InvalidArgument(field, ": ", path, " does not hold ", kind, " in PEM form");
  return object;
}

}  // namespace

absl::Status CheckTlsFiles(const TlsOptions& options) {
  // Errors left on this thread's queue would be blamed on its next use of OpenSSL.
  const absl::Cleanup clear_errors = [] { ERR_clear_error(); };
  ASSIGN_OR_RETURN(const Owned<X509> certificate,
                   ReadPem("cert", options.cert, "a certificate", PEM_read_bio_X509, X509_free));
  ASSIGN_OR_RETURN(const Owned<EVP_PKEY> key,
                   ReadPem("key", options.key, "an unencrypted private key",
                           PEM_read_bio_PrivateKey, EVP_PKEY_free));
  RETURN_IF_ERROR(
      ReadPem("ca", options.ca, "a certificate", PEM_read_bio_X509, X509_free).status());
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return InvalidArgument("key: ", options.key, " is not the key of the first certificate in ",
                           options.cert);
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0) {
    return InvalidArgument("cert: the certificate in ", options.cert, " has expired");
  }
  return absl::OkStatus();
}

absl::StatusOr<TlsCredentials> WatchTlsFiles(const TlsOptions& options) {
  namespace tls = grpc::experimental;
  RETURN_IF_ERROR(WithPrefix("TLS ", CheckTlsFiles(options)));
  const auto files = std::make_shared<tls::FileWatcherCertificateProvider>(
      options.key, options.cert, options.ca, kReloadSeconds);
  RETURN_IF_ERROR(WithPrefix("TLS: ", files->ValidateCredentials()));

  ASSIGN_OR_RETURN(auto incoming, tls::TlsServerCredentialsOptions::Create(files));
  incoming.set_root_certificate_provider(files);
  incoming.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);

  tls::TlsChannelCredentialsOptions
      outgoing;  // By default it checks the chain and the host's name.
  outgoing.set_identity_certificate_provider(files);
  outgoing.set_root_certificate_provider(files);

  TlsCredentials credentials{tls::TlsServerCredentials(incoming), tls::TlsCredentials(outgoing)};
  if (!credentials.incoming || !credentials.outgoing) return Internal("gRPC refused to set up TLS");
  return credentials;
}

}  // namespace tensord
