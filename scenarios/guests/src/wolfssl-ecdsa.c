/* wolfSSL ECDSA signing on P-256. */
#include "with-wolfssl.h"
#include <wolfssl/wolfcrypt/ecc.h>

static ecc_key pair;
static WC_RNG *rng;

static void setup(const u8 key[32]) {
  rng = start_rng();
  CHECK(wc_ecc_init(&pair) == 0);
  CHECK(wc_ecc_import_private_key_ex(key, 32, NULL, 0, &pair, ECC_SECP256R1) == 0);
}

/* Debian's build switches to a table when it sees a base point twice. Forgetting the point keeps
 * every round on the ladder, which is where the published leak is. */
static void forget_base_point(void) {
#ifdef FP_ECC
  wc_ecc_fp_free();
#endif
}

static void sign(u8 *signature, const u8 digest[32]) {
  mp_int r, s;
  CHECK(mp_init(&r) == 0 && mp_init(&s) == 0);
  CHECK(wc_ecc_sign_hash_ex(digest, 32, rng, &pair, &r, &s) == 0);
  CHECK(mp_to_unsigned_bin_len(&r, signature, 32) == 0);
  CHECK(mp_to_unsigned_bin_len(&s, signature + 32, 32) == 0);
  forget_base_point();
}

static void derive_public(u8 point[65]) {
  word32 n = 65;
  CHECK(wc_ecc_make_pub_ex(&pair, NULL, rng) == 0);
  CHECK(wc_ecc_export_x963(&pair, point, &n) == 0);
}

int main(int argc, char **argv) { return drive_ecdsa(argc, argv, P256_ORDER, sha256, setup, sign, derive_public); }
