/* OpenSSL RSA-2048 signing. */
#include "with-openssl.h"
#include <openssl/obj_mac.h>
#include <openssl/rsa.h>

static RSA *rsa;

static void setup(const u8 *der, size_t n) {
  start_openssl();
  rsa = d2i_RSAPrivateKey(NULL, &der, n);
  CHECK(rsa);
}

static void sign(u8 *signature, const u8 digest[32]) {
  unsigned n;
  CHECK(RSA_sign(NID_sha256, digest, 32, signature, &n, rsa));
}

int main(int argc, char **argv) { return drive_rsa(argc, argv, sha256, setup, sign); }
