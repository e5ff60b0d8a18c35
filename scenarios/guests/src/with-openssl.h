/* What the OpenSSL targets share. The low-level calls reach the same arithmetic as EVP does,
 * after far less set-up. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include "driver.h"

static int rng_bytes(u8 *out, int n) {
  generate(out, n);
  return 1;
}

static int rng_ready(void) { return 1; }

static void start_openssl(void) {
  static const RAND_METHOD rng = {.bytes = rng_bytes, .pseudorand = rng_bytes, .status = rng_ready};
  /* The host's openssl.cnf must not change the run. */
  CHECK(OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL));
  CHECK(RAND_set_rand_method(&rng));
}

static inline void sha256(u8 *digest, const u8 *message, size_t n) {
  SHA256_CTX state;
  CHECK(SHA256_Init(&state) && SHA256_Update(&state, message, n) && SHA256_Final(digest, &state));
}
