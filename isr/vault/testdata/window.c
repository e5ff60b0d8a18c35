/* One thread changes the key, while another asks the kernel to read the vault's pages.
 * Prints whether that ever worked. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "vault.h"

extern const char vault_aes128_code[];
static atomic_int was_read, finished;

static void *reader(void *unused) {
  while (!finished)
    if (access(vault_aes128_code + 4095, F_OK) && errno != EFAULT) was_read = 1;
  return unused;
}

int main(int argc, char **argv) {
  pthread_t thread;
  long changes = atol(argv[1]);
  if (pthread_create(&thread, NULL, reader, NULL)) return 1;
  while (changes-- && !was_read)
    if (vault_aes128_set_key((const uint8_t *)"a 16-byte secret")) return 1;
  finished = 1;
  pthread_join(thread, NULL);
  puts(was_read ? "read" : "never read");
}
