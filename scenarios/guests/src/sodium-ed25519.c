/* libsodium Ed25519 signing. */
#include "with-sodium.h"

static u8 key_pair[64]; /* the seed, then the public key */

static void setup(u8 public_key[32], const u8 seed[32]) {
  start_sodium();
  CHECK(crypto_sign_seed_keypair(public_key, key_pair, seed) == 0);
  PUBLIC(key_pair + 32, 32);
}

static void sign(u8 signature[64], const u8 *message, size_t n) {
  CHECK(crypto_sign_detached(signature, NULL, message, n, key_pair) == 0);
}

int main(int argc, char **argv) { return drive_ed25519(argc, argv, setup, sign); }
