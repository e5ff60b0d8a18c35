/* mbedTLS Base64 decoding. */
#include <mbedtls/base64.h>
#include "driver.h"

static void encode(u8 *out, size_t out_bytes, const u8 *in, size_t in_bytes) {
  size_t n;
  CHECK(mbedtls_base64_encode(out, out_bytes + 1, &n, in, in_bytes) == 0 && n == out_bytes);
}

static void decode(u8 *out, size_t out_bytes, const u8 *in, size_t in_bytes) {
  size_t n;
  CHECK(mbedtls_base64_decode(out, out_bytes, &n, in, in_bytes) == 0 && n == out_bytes);
}

int main(int argc, char **argv) { return drive_base64(argc, argv, encode, decode); }
