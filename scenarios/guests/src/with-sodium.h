/* What the libsodium targets share. */
#include <sodium.h>
#include "driver.h"

static const char *rng_name(void) { return "keyhole"; }
static void rng_bytes(void *out, size_t n) { generate(out, n); }

static uint32_t rng_word(void) {
  uint32_t word;
  rng_bytes(&word, sizeof word);
  return word;
}

static void start_sodium(void) {
  static randombytes_implementation rng = {.implementation_name = rng_name, .random = rng_word, .buf = rng_bytes};
  CHECK(randombytes_set_implementation(&rng) == 0);
  CHECK(sodium_init() == 0);
}
