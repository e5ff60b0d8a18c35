/* mbedTLS ChaCha20-Poly1305 encryption. */
#include <mbedtls/chachapoly.h>
#include "driver.h"

static mbedtls_chachapoly_context cipher;

static void setup(const u8 key[32]) {
  mbedtls_chachapoly_init(&cipher);
  CHECK(mbedtls_chachapoly_setkey(&cipher, key) == 0);
}

static void seal(struct aead *a) {
  CHECK(mbedtls_chachapoly_encrypt_and_tag(&cipher, a->message_bytes, a->nonce, a->aad, a->aad_bytes, a->message,
                                           a->ciphertext, a->tag) == 0);
}

int main(int argc, char **argv) { return drive_aead(argc, argv, 32000, setup, seal); }
