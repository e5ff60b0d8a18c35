/* blocks COUNT: prints the encryption of that many counting blocks, and then its decryption in place. */
#include <stdio.h>
#include <stdlib.h>

#include "vault.h"

static void print(const uint8_t *data, size_t count) {
  for (size_t i = 0; i < 16 * count; i++) printf("%02x", data[i]);
  putchar('\n');
}

int main(int argc, char **argv) {
  static uint8_t in[1024], out[1024];
  size_t count = atoi(argv[argc - 1]);
  for (size_t i = 0; i < sizeof in; i++) in[i] = i + i / 256;
  vault_aes128_encrypt_blocks(in, out + 1, count);
  print(out + 1, count + 1);
  vault_aes128_decrypt_blocks(out + 1, out + 1, count);
  print(out + 1, count + 1);
}
