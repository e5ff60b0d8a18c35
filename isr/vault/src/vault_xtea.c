#define CIPHER xtea
#define KEY_BYTES 16
#define SCHEDULE_BYTES 256
#include "vault_runtime.h"

HIDDEN keyed_block vault_xtea_encrypt_block, vault_xtea_decrypt_block;

/* A round key is the running sum plus the key word that it selects. */
static int expand(const uint8_t key[KEY_BYTES], key_schedule *schedule) {
  uint32_t sum = 0;
  for (int i = 0; i < 64; i += 2) {
    schedule->words[i] = sum + big_endian(key + 4 * (sum & 3));
    sum += 0x9e3779b9;
    schedule->words[i + 1] = sum + big_endian(key + 4 * (sum >> 11 & 3));
  }
  return VAULT_OK;
}

void vault_xtea_encrypt(const uint8_t in[8], uint8_t out[8]) { call_block(in, out, 0, vault_xtea_encrypt_block); }
void vault_xtea_decrypt(const uint8_t in[8], uint8_t out[8]) { call_block(in, out, 0, vault_xtea_decrypt_block); }
