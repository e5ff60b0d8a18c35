#define CIPHER aes128
#define KEY_BYTES 16
#define SCHEDULE_BYTES 352
#include "vault_runtime.h"

HIDDEN keyed_block vault_aes128_encrypt_block, vault_aes128_decrypt_block;

#ifdef __sparc__
extern HIDDEN const uint32_t vault_aes128_encrypt_tables[], vault_aes128_decrypt_tables[];
#define TABLES(direction) vault_aes128_##direction##_tables
#else
#define TABLES(direction) 0 /* AES-NI needs none */
#endif

static uint8_t times(uint8_t a, uint8_t b) {
  uint8_t product = 0;
  for (int i = 0; i < 8; i++, b >>= 1) {
    product ^= a & -(b & 1);
    a = (uint8_t)(a << 1 ^ (0x1b & -(a >> 7)));
  }
  return product;
}

/* Computed, so that no address depends on the key. The inverse is x^254. */
static uint8_t substitute(uint8_t x) {
  uint8_t inverse = 1;
  for (int i = 0; i < 7; i++) {
    x = times(x, x);
    inverse = times(inverse, x);
  }
  unsigned spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4;
  return (uint8_t)(spread ^ spread >> 8 ^ 0x63);
}

static uint8_t unmixed(const uint8_t column[4], int row) {
  return times(column[row], 14) ^ times(column[(row + 1) & 3], 11) ^ times(column[(row + 2) & 3], 13) ^
         times(column[(row + 3) & 3], 9);
}

/* The eleven round keys, and then those of FIPS 197's equivalent inverse cipher in their order of use. */
static int expand(const uint8_t key[KEY_BYTES], key_schedule *schedule) {
  volatile uint8_t *w = schedule->bytes; /* or the compiler would call memcpy */
  uint8_t constant = 1;
  for (int i = 0; i < 16; i++) w[i] = key[i];
  for (int i = 16; i < 176; i++) {
    uint8_t t = i % 16 < 4 ? substitute(w[(i & ~3) - 4 + ((i + 1) & 3)]) : w[i - 4];
    if (i % 16 == 0) t ^= constant, constant = times(constant, 2);
    w[i] = w[i - 16] ^ t;
  }
  for (int i = 0; i < 176; i++) {
    const uint8_t *column = schedule->bytes + 160 - (i & ~15) + (i & 12);
    w[176 + i] = i < 16 || i >= 160 ? column[i & 3] : unmixed(column, i & 3);
  }
  return VAULT_OK;
}

void vault_aes128_encrypt(const uint8_t in[16], uint8_t out[16]) {
  call_block(in, out, TABLES(encrypt), vault_aes128_encrypt_block);
}

void vault_aes128_decrypt(const uint8_t in[16], uint8_t out[16]) {
  call_block(in, out, TABLES(decrypt), vault_aes128_decrypt_block);
}
