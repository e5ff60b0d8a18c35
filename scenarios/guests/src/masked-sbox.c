/* masked-sbox KEYFILE: one byte of AES's first round on two shares, with a recomputed table.
 * No value depends on the secret, but the two shares of the result follow each other on the bus. */
#include "aes-sbox.h"
#include "secret.h"

volatile uint8_t plaintext[2], key[2], result[2];
volatile uint8_t masks[2]; /* of the table's index, and of its entries */
static volatile uint8_t table[256];

/* Keeps the compiler from reordering a sum. */
#define ADD(sum, share) \
  sum ^= share;         \
  __asm__("" : "+r"(sum))

__attribute__((noinline)) void mask_table(void) {
  for (int x = 0; x < 256; x++) table[x ^ masks[0]] = sbox[x] ^ masks[1];
}

__attribute__((noinline)) void masked_sbox(void) {
  unsigned index = masks[0];
  ADD(index, plaintext[0]);
  ADD(index, key[0]);
  ADD(index, plaintext[1]);
  ADD(index, key[1]);
  result[0] = table[index];
  result[1] = masks[1];
}

int main(int argc, char **argv) {
  uint8_t file[32];
  if (argc < 2) return 2;
  read_key(argv[1], file, sizeof file);
  for (int i = 0; i < 2; i++) plaintext[i] = file[i], key[i] = file[2 + i], masks[i] = file[4 + i];
  mask_table();
  masked_sbox();
  uint8_t unmasked = result[0] ^ result[1];
  publish(&unmasked, 1);
  return 0;
}
