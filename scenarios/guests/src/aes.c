/* aes KEYFILE: unprotected AES-128, a byte at a time. The file holds a key and then a block. */
#include "aes-sbox.h"
#include "secret.h"

enum { BLOCK = 16, ROUNDS = 10 };

uint8_t key[BLOCK], plaintext[BLOCK];
static uint8_t round_keys[(ROUNDS + 1) * BLOCK];

static uint8_t twice(uint8_t x) { return x << 1 ^ (x >> 7) * 0x1b; }

__attribute__((noinline)) void expand_key(void) {
  uint8_t *w = round_keys, constant = 1;
  for (int i = 0; i < BLOCK; i++) w[i] = key[i];
  for (w += BLOCK; w < round_keys + sizeof round_keys; w += BLOCK, constant = twice(constant)) {
    for (int i = 0; i < 4; i++) w[i] = w[i - BLOCK] ^ sbox[w[(i + 1) % 4 - 4]] ^ (i ? 0 : constant);
    for (int i = 4; i < BLOCK; i++) w[i] = w[i - BLOCK] ^ w[i - 4];
  }
}

static void mix_column(uint8_t *out, const uint8_t *in) {
  uint8_t all = in[0] ^ in[1] ^ in[2] ^ in[3];
  for (int i = 0; i < 4; i++) out[i] = in[i] ^ all ^ twice(in[i] ^ in[(i + 1) % 4]);
}

__attribute__((noinline)) void encrypt(uint8_t *block) {
  const uint8_t *k = round_keys;
  for (int round = 1; round <= ROUNDS; round++, k += BLOCK) {
    uint8_t shifted[BLOCK];
    for (unsigned i = 0; i < BLOCK; i++) shifted[13 * i % BLOCK] = sbox[block[i] ^ k[i]];
    if (round < ROUNDS)
      for (int i = 0; i < BLOCK; i += 4) mix_column(block + i, shifted + i);
    else
      for (int i = 0; i < BLOCK; i++) block[i] = shifted[i] ^ k[BLOCK + i];
  }
}

__attribute__((noinline)) void encrypt_plaintext(void) { encrypt(plaintext); }

int main(int argc, char **argv) {
  uint8_t file[2 * BLOCK];
  if (argc < 2) return 2;
  read_key(argv[1], file, sizeof file);
  for (int i = 0; i < BLOCK; i++) key[i] = file[i], plaintext[i] = file[BLOCK + i];
  expand_key();
  encrypt_plaintext();
  publish(plaintext, BLOCK);
  return 0;
}
