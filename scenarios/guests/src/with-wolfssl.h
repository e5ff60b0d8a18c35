/* What the wolfSSL targets share. options.h decides the layout of every struct, so it comes first. */
#include <wolfssl/options.h>
#include <wolfssl/wolfcrypt/cryptocb.h>
#include <wolfssl/wolfcrypt/error-crypt.h>
#include <wolfssl/wolfcrypt/hash.h>
#include <wolfssl/wolfcrypt/random.h>
#include "driver.h"

static inline int rng_device(int id, wc_CryptoInfo *request, void *context) {
  if (request->algo_type == WC_ALGO_TYPE_RNG)
    generate(request->rng.out, request->rng.sz);
  else if (request->algo_type == WC_ALGO_TYPE_SEED)
    generate(request->seed.seed, request->seed.sz);
  else
    return CRYPTOCB_UNAVAILABLE;
  return 0;
}

/* Debian's build has no seed callback, so the generator poses as a hardware device. */
static inline WC_RNG *start_rng(void) {
  enum { DEVICE = 1 };
  static WC_RNG rng;
  CHECK(wolfCrypt_Init() == 0);
  CHECK(wc_CryptoCb_RegisterDevice(DEVICE, rng_device, NULL) == 0);
  CHECK(wc_InitRng_ex(&rng, NULL, DEVICE) == 0);
  return &rng;
}

static inline void sha256(u8 *digest, const u8 *message, size_t n) { CHECK(wc_Sha256Hash(message, n, digest) == 0); }
