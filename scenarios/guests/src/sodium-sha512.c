/* libsodium SHA-512. */
#include "with-sodium.h"

static void hash(u8 *digest, const u8 *message, size_t n) { CHECK(crypto_hash_sha512(digest, message, n) == 0); }

int main(int argc, char **argv) { return drive_sha512(argc, argv, start_sodium, hash); }
