#define CIPHER aes128
#define KEY_BYTES 16
#define SCHEDULE_BYTES 352
#include "vault_runtime.h"

HIDDEN keyed_block vault_aes128_encrypt_block, vault_aes128_decrypt_block;

#ifdef __sparc__
extern HIDDEN const uint32_t vault_aes128_encrypt_tables[], vault_aes128_decrypt_tables[];
#define TABLES(direction) vault_aes128_##direction##_tables
#else
HIDDEN keyed_block vault_aes128_encrypt8_block, vault_aes128_decrypt8_block;
#define TABLES(direction) 0 /* AES-NI needs none */
#endif

/* The expansion works on the four bytes of a word at once. No address then depends on the key, and
 * no store is so small that its ciphertext could repeat by chance under memory encryption. */
#define EACH_BYTE 0x01010101u

static uint32_t doubled(uint32_t a) { return (a & 0x7f7f7f7f) << 1 ^ (a >> 7 & EACH_BYTE) * 0x1b; }

static uint32_t times(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (int i = 0; i < 8; i++, a = doubled(a)) product ^= a & (b >> i & EACH_BYTE) * 0xff;
  return product;
}

/* The S-box: the inverse x^254, and then its rotations by up to four bits. */
static uint32_t substitute(uint32_t x) {
  uint32_t inverse = EACH_BYTE, sum = 0x63 * EACH_BYTE;
  for (int i = 0; i < 7; i++) {
    x = times(x, x);
    inverse = times(inverse, x);
  }
  for (int i = 0; i < 5; i++) {
    sum ^= inverse;
    inverse = (inverse & 0x7f7f7f7f) << 1 | (inverse >> 7 & EACH_BYTE);
  }
  return sum;
}

static uint32_t rotated(uint32_t column) { return column << 8 | column >> 24; }

static uint32_t unmixed(uint32_t a) {
  uint32_t twice = doubled(a), four = doubled(twice), eight = doubled(four), nine = eight ^ a;
  return (eight ^ four ^ twice) ^ rotated((nine ^ twice) ^ rotated((nine ^ four) ^ rotated(nine)));
}

/* Turns a column into a word of memory, or back. */
static uint32_t stored(uint32_t column) {
  return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? column : __builtin_bswap32(column);
}

/* The eleven round keys, and then those of FIPS 197's equivalent inverse cipher in their order of use. */
static int expand(const uint8_t key[KEY_BYTES], key_schedule *schedule) {
  volatile uint32_t *w = schedule->words; /* or the compiler would call memcpy */
  uint32_t constant = 1 << 24;
  for (int i = 0; i < 4; i++) w[i] = stored(big_endian(key + 4 * i));
  for (int i = 4; i < 44; i++) {
    uint32_t column = stored(w[i - 1]);
    if (i % 4 == 0) column = substitute(rotated(column)) ^ constant, constant = doubled(constant);
    w[i] = w[i - 4] ^ stored(column);
  }
  for (int i = 0; i < 44; i++) {
    uint32_t word = w[40 - (i & ~3) + (i & 3)];
    w[44 + i] = i < 4 || i >= 40 ? word : stored(unmixed(stored(word)));
  }
  return VAULT_OK;
}

void vault_aes128_encrypt(const uint8_t in[16], uint8_t out[16]) {
  call_block(in, out, TABLES(encrypt), vault_aes128_encrypt_block);
}

void vault_aes128_decrypt(const uint8_t in[16], uint8_t out[16]) {
  call_block(in, out, TABLES(decrypt), vault_aes128_decrypt_block);
}

void vault_aes128_encrypt_blocks(const uint8_t *in, uint8_t *out, size_t count) {
#ifdef __x86_64__
  for (; count >= 8; count -= 8, in += 128, out += 128) call_block(in, out, 0, vault_aes128_encrypt8_block);
#endif
  for (; count; count--, in += 16, out += 16) vault_aes128_encrypt(in, out);
}

void vault_aes128_decrypt_blocks(const uint8_t *in, uint8_t *out, size_t count) {
#ifdef __x86_64__
  for (; count >= 8; count -= 8, in += 128, out += 128) call_block(in, out, 0, vault_aes128_decrypt8_block);
#endif
  for (; count; count--, in += 16, out += 16) vault_aes128_decrypt(in, out);
}
