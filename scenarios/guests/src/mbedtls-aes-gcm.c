/* mbedTLS AES-128-GCM encryption. */
#include <mbedtls/gcm.h>
#include "driver.h"

static mbedtls_gcm_context gcm;

static void setup(const u8 key[32]) {
  mbedtls_gcm_init(&gcm);
  CHECK(mbedtls_gcm_setkey(&gcm, MBEDTLS_CIPHER_ID_AES, key, 128) == 0);
}

static void seal(struct aead *a) {
  CHECK(mbedtls_gcm_crypt_and_tag(&gcm, MBEDTLS_GCM_ENCRYPT, a->message_bytes, a->nonce, sizeof a->nonce, a->aad,
                                  a->aad_bytes, a->message, a->ciphertext, sizeof a->tag, a->tag) == 0);
}

int main(int argc, char **argv) { return drive_aead(argc, argv, 16000, setup, seal); }
