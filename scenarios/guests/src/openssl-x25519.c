/* OpenSSL X25519. */
#include "with-openssl.h"
#include <openssl/core_names.h>
#include <openssl/evp.h>

static EVP_PKEY_CTX *exchange;
static EVP_PKEY *peer_key;

static void setup(const u8 key[32]) {
  /* Given no public half, the import would compute one: a second multiplication by the secret.
   * The exchange never reads it, so any point will do. */
  u8 placeholder[32] = {9};
  OSSL_PARAM halves[] = {
      OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PRIV_KEY, (void *)key, 32),
      OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, placeholder, 32),
      OSSL_PARAM_END,
  };
  EVP_PKEY *pair = NULL;
  start_openssl();
  EVP_PKEY_CTX *import = EVP_PKEY_CTX_new_from_name(NULL, "X25519", NULL);
  CHECK(import && EVP_PKEY_fromdata_init(import) == 1);
  CHECK(EVP_PKEY_fromdata(import, &pair, EVP_PKEY_KEYPAIR, halves) == 1);
  CHECK(EVP_PKEY_fromdata(import, &peer_key, EVP_PKEY_PUBLIC_KEY, halves + 1) == 1);
  exchange = EVP_PKEY_CTX_new_from_pkey(NULL, pair, NULL);
  CHECK(exchange && EVP_PKEY_derive_init(exchange) == 1);
}

static void multiply(u8 out[32], const u8 peer[32]) {
  size_t n = 32;
  CHECK(EVP_PKEY_set1_encoded_public_key(peer_key, peer, 32) == 1);
  CHECK(EVP_PKEY_derive_set_peer(exchange, peer_key) == 1);
  CHECK(EVP_PKEY_derive(exchange, out, &n) == 1);
}

int main(int argc, char **argv) { return drive_x25519(argc, argv, setup, multiply); }
