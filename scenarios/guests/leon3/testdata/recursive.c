/* Deep recursion and wide multiplication. The argument is the number of rounds. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { LIMBS = 16 };

static unsigned ackermann(unsigned m, unsigned n) {
  return !m ? n + 1 : !n ? ackermann(m - 1, 1) : ackermann(m - 1, ackermann(m, n - 1));
}

static void multiply(uint32_t *out, const uint32_t *a, const uint32_t *b) {
  uint32_t product[2 * LIMBS] = {0};
  for (int i = 0; i < LIMBS; i++) {
    uint64_t carry = 0;
    for (int j = 0; j < LIMBS; j++, carry >>= 32) product[i + j] = carry += (uint64_t)a[i] * b[j] + product[i + j];
    product[i + LIMBS] = carry;
  }
  for (int i = 0; i < LIMBS; i++) out[i] = product[i] + 38 * product[i + LIMBS];
}

static uint64_t power(uint64_t base, unsigned exponent, uint64_t modulus) {
  if (!exponent) return 1;
  uint64_t half = power(base, exponent / 2, modulus);
  return half * half % modulus * (exponent % 2 ? base : 1) % modulus;
}

int main(int argc, char **argv) {
  uint32_t x[LIMBS], sum = 0;
  for (int i = 0; i < LIMBS; i++) x[i] = 0x9e3779b9u * (i + 1);
  for (int round = argc > 1 ? atoi(argv[1]) : 1; round > 0; round--) {
    for (int i = 0; i < 100; i++) multiply(x, x, x), x[0] |= 3;
    sum += ackermann(2 + round % 2, 4) + power(x[1], x[2], 4294967291u);
  }
  printf("%08x %08x\n", sum, x[LIMBS - 1]);
  return 0;
}
