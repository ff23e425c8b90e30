#include "tensord/runtime/testing/tls_testing.h"

#include <unistd.h>

#include <filesystem>

#include "openssl/evp.h"
#include "openssl/pem.h"
#include "openssl/x509.h"

namespace tensord {

TlsFiles WriteSelfSignedIdentity(const std::string& name) {
  const std::string path =
      std::filesystem::temp_directory_path() / absl::StrCat(name, getpid(), ".pem");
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
  return {path, path, path};
}

}  // namespace tensord
