#include "tensord/runtime/net/tls_context.h"

#include <cerrno>
#include <system_error>
#include <tuple>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "openssl/bio.h"
#include "openssl/err.h"
#include "openssl/evp.h"
#include "openssl/pem.h"
#include "openssl/ssl.h"
#include "openssl/x509v3.h"
#include "tensord/platform/ip_address.h"
#include "tensord/runtime/net/tls_stream.h"

namespace tensord {
namespace {

constexpr size_t kMaxFileBytes = size_t{16} << 20;
// gRPC's clients insist on it. It is the name behind its length.
constexpr unsigned char kProtocols[] = {2, 'h', '2'};
constexpr std::string_view kCertificate = "a certificate";
constexpr std::string_view kKey = "an unencrypted private key";

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// By default OpenSSL would ask on the terminal.
int NoPassword(char* /*buffer*/, int /*size*/, int /*is_writing*/, void* /*data*/) { return -1; }

absl::Status Lacks(std::string_view field, const std::string& path, std::string_view kind) {
  return InvalidArgument(field, ": ", path, " does not hold ", kind, " in PEM form");
}

absl::StatusOr<std::string> ReadFile(std::string_view field, const std::string& path,
                                     std::string_view kind) {
  if (path.empty()) return InvalidArgument(field, ": want the path of ", kind, ", got none");
  const Owned<BIO> file(BIO_new_file(path.c_str(), "r"), BIO_free_all);
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    return InvalidArgument(field, ": cannot read ", path, ": ", cause);
  }
  std::string text;
  char piece[4096];
  for (size_t size = 0; BIO_read_ex(file.get(), piece, sizeof piece, &size) == 1;) {
    if (text.append(piece, size).size() > kMaxFileBytes) return Lacks(field, path, kind);
  }
  return text;
}

Owned<BIO> Reader(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

// At least one.
absl::StatusOr<std::vector<Owned<X509>>> ParseCertificates(std::string_view field,
                                                           const std::string& path,
                                                           const std::string& text) {
  const Owned<BIO> reader = Reader(text);
  std::vector<Owned<X509>> certificates;
  while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, NoPassword, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (certificates.empty()) return Lacks(field, path, kCertificate);
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    return InvalidArgument(field, ": certificate ", certificates.size() + 1, " in ", path,
                           " is damaged or cut short");
  }
  return certificates;
}

int SelectProtocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                   const unsigned char* offered, unsigned offered_size, void* /*data*/) {
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_size,
                                            kProtocols, sizeof kProtocols, offered, offered_size);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> NewContext() {
  std::shared_ptr<SSL_CTX> made(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX* const context = made.get();
  // AES-128 comes first, as the fastest.
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) != 1 ||
      SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20") != 1 ||
      SSL_CTX_set_ciphersuites(
          context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256") !=
          1 ||
      SSL_CTX_set_alpn_protos(context, kProtocols, sizeof kProtocols) != 0) {
    return Internal("OpenSSL cannot be set up: ", TakeOpenSslError());
  }
  SSL_CTX_set_alpn_select_cb(context, SelectProtocol, nullptr);
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_options(context,
                      SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  // A resumed session would skip the check of its certificate, which may have been replaced.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // And OpenSSL must send nothing under the keys that it hands over.
  SSL_CTX_set_num_tickets(context, 0);
  TlsStream::KeepSecretsOf(context);
  return made;
}

absl::StatusOr<std::shared_ptr<SSL_CTX>> ContextFor(const TlsFiles& paths, const TlsFiles& texts) {
  ASSIGN_OR_RETURN(const auto chain, ParseCertificates("cert", paths.cert, texts.cert));
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Reader(texts.key).get(), nullptr, NoPassword, nullptr),
      EVP_PKEY_free);
  if (!key) return Lacks("key", paths.key, kKey);
  ASSIGN_OR_RETURN(const auto authorities, ParseCertificates("ca", paths.ca, texts.ca));
  X509* const own = chain.front().get();
  if (X509_check_private_key(own, key.get()) != 1) {
    return InvalidArgument("key: ", paths.key, " is not the key of the first certificate in ",
                           paths.cert);
  }
  if (X509_cmp_current_time(X509_get0_notAfter(own)) < 0) {
    return InvalidArgument("cert: the certificate in ", paths.cert, " has expired");
  }

  ASSIGN_OR_RETURN(std::shared_ptr<SSL_CTX> context, NewContext());
  bool is_taken = SSL_CTX_use_certificate(context.get(), own) == 1 &&
                  SSL_CTX_use_PrivateKey(context.get(), key.get()) == 1;
  for (size_t i = 1; is_taken && i < chain.size(); ++i) {
    is_taken = SSL_CTX_add1_chain_cert(context.get(), chain[i].get()) == 1;
  }
  if (!is_taken) {
    return InvalidArgument("cert: OpenSSL refuses ", paths.cert, ": ", TakeOpenSslError());
  }
  for (const Owned<X509>& authority : authorities) {
    if (X509_STORE_add_cert(SSL_CTX_get_cert_store(context.get()), authority.get()) != 1) {
      return InvalidArgument("ca: OpenSSL refuses ", paths.ca, ": ", TakeOpenSslError());
    }
  }
  return context;
}

bool ExpectHost(SSL* ssl, std::string_view host) {
  if (const std::optional<IpAddress> ip = IpAddress::Parse(host)) {
    return X509_VERIFY_PARAM_set1_ip(SSL_get0_param(ssl), ip->bytes().data(), ip->bytes().size()) ==
           1;
  }
  const std::string name(absl::StripSuffix(host, "."));
  SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  // To OpenSSL, an empty name matches any certificate, and one with a leading dot any subdomain.
  return !name.empty() && name.front() != '.' && SSL_set1_host(ssl, name.c_str()) == 1 &&
         SSL_set_tlsext_host_name(ssl, name.c_str()) == 1;
}

}  // namespace

absl::StatusOr<std::shared_ptr<TlsContext>> TlsContext::Create(TlsFiles paths,
                                                               uint64_t records_per_key) {
  std::shared_ptr<TlsContext> context(new TlsContext(std::move(paths), records_per_key));
  RETURN_IF_ERROR(context->Load().status());
  return context;
}

absl::StatusOr<bool> TlsContext::Load() {
  // Errors left on this thread's queue would be blamed on its next use of OpenSSL.
  const absl::Cleanup clear_errors = [] { ERR_clear_error(); };
  TlsFiles texts;
  ASSIGN_OR_RETURN(texts.cert, ReadFile("cert", paths_.cert, kCertificate));
  ASSIGN_OR_RETURN(texts.key, ReadFile("key", paths_.key, kKey));
  ASSIGN_OR_RETURN(texts.ca, ReadFile("ca", paths_.ca, kCertificate));
  const TlsFiles old = contents();
  const bool is_same =
      std::tie(texts.cert, texts.key, texts.ca) == std::tie(old.cert, old.key, old.ca);
  if (is_same && !old.cert.empty()) return false;
  ASSIGN_OR_RETURN(std::shared_ptr<SSL_CTX> context, ContextFor(paths_, texts));
  MutexLock lock(mu_);
  contents_ = std::move(texts);
  context_ = std::move(context);
  return true;
}

void TlsContext::Reload() {
  const absl::StatusOr<bool> has_changed = Load();
  LOG_IF(INFO, has_changed.value_or(false)) << "New connections use the new TLS files";
  MutexLock lock(mu_);
  LOG_IF(WARNING, !has_changed.ok() && has_changed.status() != last_failure_)
      << "Keeping the earlier TLS files. " << absl::CEscape(has_changed.status().message());
  last_failure_ = has_changed.status();
}

TlsFiles TlsContext::contents() const {
  MutexLock lock(mu_);
  return contents_;
}

absl::StatusOr<SSL*> TlsContext::NewSsl() const {
  MutexLock lock(mu_);
  SSL* const ssl = SSL_new(context_.get());
  if (ssl == nullptr) return Unavailable("TLS failed: ", TakeOpenSslError());
  return ssl;
}

absl::StatusOr<std::unique_ptr<Stream>> TlsContext::Accept(Socket socket) const {
  ASSIGN_OR_RETURN(SSL* const ssl, NewSsl());
  SSL_set_accept_state(ssl);
  return std::make_unique<TlsStream>(std::move(socket), ssl, records_per_key_);
}

absl::StatusOr<std::unique_ptr<Stream>> TlsContext::Connect(Socket socket,
                                                            std::string_view address) const {
  ASSIGN_OR_RETURN(SSL* const ssl, NewSsl());
  SSL_set_connect_state(ssl);
  auto stream = std::make_unique<TlsStream>(std::move(socket), ssl, records_per_key_);
  if (!ExpectHost(ssl, address.substr(0, address.rfind(':')))) {
    return Unavailable("No certificate can be for the host of ", address);
  }
  return stream;
}

}  // namespace tensord
