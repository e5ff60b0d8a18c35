/* What the mbedTLS public-key targets share. */
#include <mbedtls/sha256.h>
#include "driver.h"

static inline int rng(void *context, u8 *out, size_t n) {
  generate(out, n);
  return 0;
}

static inline void sha256(u8 *digest, const u8 *message, size_t n) {
  CHECK(mbedtls_sha256_ret(message, n, digest, 0) == 0);
}
