/* wolfSSL AES-128-GCM encryption. */
#include "with-wolfssl.h"
#include <wolfssl/wolfcrypt/aes.h>

static Aes aes;

static void setup(const u8 key[32]) {
  CHECK(wc_AesInit(&aes, NULL, INVALID_DEVID) == 0);
  CHECK(wc_AesGcmSetKey(&aes, key, 16) == 0);
}

static void seal(struct aead *a) {
  CHECK(wc_AesGcmEncrypt(&aes, a->ciphertext, a->message, a->message_bytes, a->nonce, sizeof a->nonce, a->tag,
                         sizeof a->tag, a->aad, a->aad_bytes) == 0);
}

int main(int argc, char **argv) { return drive_aead(argc, argv, 16000, setup, seal); }
