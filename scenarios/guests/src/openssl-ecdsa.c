/* OpenSSL ECDSA signing on secp256k1, a curve that takes the generic ladder. */
#include "with-openssl.h"
#include <openssl/ec.h>
#include <openssl/obj_mac.h>

static EC_KEY *pair;

static void setup(const u8 key[32]) {
  start_openssl();
  pair = EC_KEY_new_by_curve_name(NID_secp256k1);
  BIGNUM *scalar = BN_bin2bn(key, 32, NULL);
  CHECK(pair && scalar && EC_KEY_set_private_key(pair, scalar));
  BN_clear_free(scalar);
}

static void sign(u8 *signature, const u8 digest[32]) {
  ECDSA_SIG *rs = ECDSA_do_sign(digest, 32, pair);
  CHECK(rs);
  CHECK(BN_bn2binpad(ECDSA_SIG_get0_r(rs), signature, 32) == 32);
  CHECK(BN_bn2binpad(ECDSA_SIG_get0_s(rs), signature + 32, 32) == 32);
  ECDSA_SIG_free(rs);
}

static void derive_public(u8 point[65]) {
  const EC_GROUP *group = EC_KEY_get0_group(pair);
  EC_POINT *product = EC_POINT_new(group);
  CHECK(product && EC_POINT_mul(group, product, EC_KEY_get0_private_key(pair), NULL, NULL, NULL));
  CHECK(EC_POINT_point2oct(group, product, POINT_CONVERSION_UNCOMPRESSED, point, 65, NULL) == 65);
  EC_POINT_free(product);
}

int main(int argc, char **argv) { return drive_ecdsa(argc, argv, SECP256K1_ORDER, sha256, setup, sign, derive_public); }
