/* wolfSSL X25519. */
#include "with-wolfssl.h"
#include <wolfssl/wolfcrypt/curve25519.h>

static curve25519_key own_key, peer_key;

static void setup(const u8 key[32]) {
  CHECK(wc_curve25519_init(&own_key) == 0 && wc_curve25519_init(&peer_key) == 0);
  CHECK(wc_curve25519_import_private_ex(key, 32, &own_key, EC25519_LITTLE_ENDIAN) == 0);
}

static void multiply(u8 out[32], const u8 peer[32]) {
  word32 n = 32;
  CHECK(wc_curve25519_import_public_ex(peer, 32, &peer_key, EC25519_LITTLE_ENDIAN) == 0);
  CHECK(wc_curve25519_shared_secret_ex(&own_key, &peer_key, out, &n, EC25519_LITTLE_ENDIAN) == 0);
}

int main(int argc, char **argv) { return drive_x25519(argc, argv, setup, multiply); }
