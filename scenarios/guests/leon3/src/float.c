/* math.h, the conversions that gcc calls for, and exact decimal expansion. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/runtime.h>

API double fabs(double x) { return __builtin_fabs(x); }
API double sqrt(double x) { return __builtin_sqrt(x); }
API double trunc(double x) { return fabs(x) < 0x1p52 ? __builtin_copysign((int64_t)x, x) : x; }
API double floor(double x) { return trunc(x) > x ? trunc(x) - 1 : trunc(x); }
API double ceil(double x) { return -floor(-x); }

API double __floatundidf(uint64_t x) { return (uint32_t)(x >> 32) * 0x1p32 + (uint32_t)x; }
API double __floatdidf(int64_t x) { return (int32_t)(x >> 32) * 0x1p32 + (uint32_t)x; }

/* Bits that a double cannot hold fold into one that it can, so that x is rounded only once. */
API float __floatundisf(uint64_t x) { return __floatundidf(x >> 53 && x & 0x7ff ? (x & ~0x7ffull) | 0x800 : x); }
API float __floatdisf(int64_t x) { return x < 0 ? -__floatundisf(-(uint64_t)x) : __floatundisf(x); }

API uint64_t __fixunsdfdi(double x) {
  uint32_t high = x * 0x1p-32;
  return (uint64_t)high << 32 | (uint32_t)(x - high * 0x1p32);
}

API int64_t __fixdfdi(double x) { return x < 0 ? -__fixunsdfdi(-x) : __fixunsdfdi(x); }
API uint64_t __fixunssfdi(float x) { return __fixunsdfdi(x); }
API int64_t __fixsfdi(float x) { return __fixdfdi(x); }

/* x = x * factor + carry, on digits that run from the least significant. */
static void multiply_add(struct decimal *x, unsigned factor, unsigned carry) {
  for (int i = 0; i < x->count || carry; i++, carry /= 10) {
    if (i < x->count) carry += x->d[i] * factor;
    else x->count++;
    x->d[i] = carry % 10;
  }
}

void __to_decimal(struct decimal *x, double magnitude) {
  uint64_t bits;
  memcpy(&bits, &magnitude, sizeof bits);
  int biased = bits >> 52, exponent = (biased ?: 1) - 1075;
  x->count = 0;
  multiply_add(x, 2, biased != 0);
  for (int i = 51; i >= 0; i--) multiply_add(x, 2, bits >> i & 1);
  /* Halving is multiplying by five and moving the point. */
  for (int i = 0; i < __builtin_abs(exponent); i++) multiply_add(x, exponent < 0 ? 5 : 2, 0);
  x->point = x->count ? x->count + (exponent < 0 ? exponent : 0) : 1;
  for (int i = 0, j = x->count - 1; i < j; i++, j--) {
    char digit = x->d[i];
    x->d[i] = x->d[j];
    x->d[j] = digit;
  }
}

static void drop_trailing(struct decimal *x, char digit) {
  while (x->count && x->d[x->count - 1] == digit) x->count--;
}

/* Rounds to keep digits, ties to even, and drops trailing zeros. */
void __round_decimal(struct decimal *x, int keep) {
  drop_trailing(x, 0);
  if (keep >= x->count) return;
  bool up = keep >= 0 && (x->d[keep] > 5 || (x->d[keep] == 5 && (keep + 1 < x->count || (keep && x->d[keep - 1] & 1))));
  x->count = keep < 0 ? 0 : keep;
  drop_trailing(x, up ? 9 : 0);
  if (up && x->count) x->d[x->count - 1]++;
  else if (up) x->d[0] = 1, x->count = 1, x->point++;
}
