/* wolfSSL ChaCha20-Poly1305 encryption. */
#include "with-wolfssl.h"
#include <wolfssl/wolfcrypt/chacha20_poly1305.h>

/* The one-shot call takes these same steps, but refuses an empty message. */
static void seal(struct aead *a) {
  ChaChaPoly_Aead cipher;
  CHECK(wc_ChaCha20Poly1305_Init(&cipher, a->key, a->nonce, CHACHA20_POLY1305_AEAD_ENCRYPT) == 0);
  CHECK(wc_ChaCha20Poly1305_UpdateAad(&cipher, a->aad, a->aad_bytes) == 0);
  CHECK(wc_ChaCha20Poly1305_UpdateData(&cipher, a->message, a->ciphertext, a->message_bytes) == 0);
  CHECK(wc_ChaCha20Poly1305_Final(&cipher, a->tag) == 0);
}

int main(int argc, char **argv) { return drive_aead(argc, argv, 32000, NULL, seal); }
