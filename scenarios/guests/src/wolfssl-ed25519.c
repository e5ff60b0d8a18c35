/* wolfSSL Ed25519 signing. */
#include "with-wolfssl.h"
#include <wolfssl/wolfcrypt/ed25519.h>

static ed25519_key pair;

static void setup(u8 public_key[32], const u8 seed[32]) {
  CHECK(wc_ed25519_init(&pair) == 0);
  CHECK(wc_ed25519_import_private_only(seed, 32, &pair) == 0);
  CHECK(wc_ed25519_make_public(&pair, public_key, 32) == 0);
  PUBLIC(public_key, 32);
  /* Trusted, or the import would derive the public key again to check it. */
  CHECK(wc_ed25519_import_private_key_ex(seed, 32, public_key, 32, &pair, 1) == 0);
}

static void sign(u8 signature[64], const u8 *message, size_t n) {
  word32 signature_bytes = 64;
  CHECK(wc_ed25519_sign_msg(message, n, signature, &signature_bytes, &pair) == 0);
}

int main(int argc, char **argv) { return drive_ed25519(argc, argv, setup, sign); }
