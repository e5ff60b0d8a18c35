/* wolfSSL RSA-2048 signing. */
#include "with-wolfssl.h"
#include <wolfssl/wolfcrypt/asn.h>
#include <wolfssl/wolfcrypt/rsa.h>

static RsaKey rsa;
static WC_RNG *rng;

static void setup(const u8 *der, size_t n) {
  word32 offset = 0;
  rng = start_rng();
  CHECK(wc_InitRsaKey(&rsa, NULL) == 0);
  CHECK(wc_RsaPrivateKeyDecode(der, &offset, &rsa, n) == 0);
}

static void sign(u8 *signature, const u8 digest[32]) {
  u8 digest_info[MAX_DER_DIGEST_SZ];
  word32 n = wc_EncodeSignature(digest_info, digest, 32, SHA256h);
  CHECK(wc_RsaSSL_Sign(digest_info, n, signature, RSA_BYTES, &rsa, rng) == RSA_BYTES);
}

int main(int argc, char **argv) { return drive_rsa(argc, argv, sha256, setup, sign); }
