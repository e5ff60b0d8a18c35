/* Arithmetic on P-256, with no branch or address that depends on a secret.
 * Numbers have their least limb first, and are in Montgomery form unless it says otherwise. */

typedef uintptr_t limb;
#ifdef __x86_64__
__extension__ typedef unsigned __int128 wide;
#else
typedef uint64_t wide;
#endif

enum { BITS = 8 * sizeof(limb), LIMBS = 256 / BITS };
typedef limb number[LIMBS];

struct modulus {
  number m, one, r_squared;
  limb minus_inverse; /* of m's least limb */
};

struct point {
  number x, y, z;
};

#include "vault_p256_constants.h"

#define UNROLLED _Pragma("GCC unroll 8")

/* Hides a value from the compiler, which could otherwise turn a mask into a branch or a loop into memcpy. */
static inline limb opaque(limb x) {
  __asm__("" : "+r"(x));
  return x;
}

static void copy(number to, const number from) {
  for (int i = 0; i < LIMBS; i++) to[i] = opaque(from[i]);
}

static inline limb subtract_limbs(number r, const number a, const number b) {
  limb borrow = 0;
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    wide t = (wide)a[i] - b[i] - borrow;
    r[i] = (limb)t, borrow = (limb)(t >> BITS) & 1;
  }
  return borrow;
}

static inline limb add_masked(number r, const number a, const number b, limb mask) {
  limb carry = 0;
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    wide t = (wide)a[i] + (b[i] & mask) + carry;
    r[i] = (limb)t, carry = (limb)(t >> BITS);
  }
  return carry;
}

/* r = carry:a mod m, for a value below 2m. */
static void reduce_once(number r, const number a, limb carry, const struct modulus *m) {
  limb borrow = subtract_limbs(r, a, m->m);
  add_masked(r, r, m->m, opaque(-(borrow & ~carry)));
}

static void add(number r, const number a, const number b, const struct modulus *m) {
  reduce_once(r, r, add_masked(r, a, b, ~(limb)0), m);
}

static void subtract(number r, const number a, const number b, const struct modulus *m) {
  add_masked(r, r, m->m, opaque(-subtract_limbs(r, a, b)));
}

/* t += a * factor, returning the limb that does not fit. */
static inline limb add_row(limb *t, const number a, limb factor) {
  limb carry = 0;
  UNROLLED for (int i = 0; i < LIMBS; i++) {
    wide sum = (wide)a[i] * factor + t[i] + carry;
    t[i] = (limb)sum, carry = (limb)(sum >> BITS);
  }
  return carry;
}

/* r = t / 2^256 mod m. It overwrites t. */
static void reduce(number r, limb t[2 * LIMBS], const struct modulus *m) {
  limb carry = 0;
  for (int i = 0; i < LIMBS; i++) {
    wide sum = (wide)add_row(t + i, m->m, t[i] * m->minus_inverse) + t[i + LIMBS] + carry;
    t[i + LIMBS] = (limb)sum, carry = (limb)(sum >> BITS);
  }
  reduce_once(r, t + LIMBS, carry, m);
}

static void multiply(number r, const number a, const number b, const struct modulus *m) {
  limb t[2 * LIMBS];
  for (int i = 0; i < LIMBS; i++) t[i] = opaque(0);
  for (int i = 0; i < LIMBS; i++) t[i + LIMBS] = add_row(t + i, a, b[i]);
  reduce(r, t, m);
}

/* a^(m-2). Neither modulus ends in a limb below 2. */
static void invert(number r, const number a, const struct modulus *m) {
  copy(r, m->one);
  for (int bit = 255; bit >= 0; bit--) {
    multiply(r, r, r, m);
    if ((m->m[bit / BITS] - (bit < BITS ? 2 : 0)) >> bit % BITS & 1) multiply(r, r, a, m);
  }
}

/* Whether a plain number is from 1 to the group's order less one. The answer is no secret. */
static int is_scalar(const number a) {
  number difference;
  limb any = 0;
  for (int i = 0; i < LIMBS; i++) any |= a[i];
  limb answer = subtract_limbs(difference, a, order.m) & (any | -any) >> (BITS - 1);
  VAULT_PUBLIC(&answer, sizeof answer);
  return (int)answer;
}

/* r = a1*b2 + a2*b1, given the products a1*b1 and a2*b2. */
static void cross(number r, const number a1, const number a2, const number b1, const number b2, const number first,
                  const number second) {
  number t;
  add(r, a1, a2, &field), add(t, b1, b2, &field), multiply(r, r, t, &field);
  subtract(r, r, first, &field), subtract(r, r, second, &field);
}

static void triple(number r) {
  number twice;
  add(twice, r, r, &field), add(r, r, twice, &field);
}

/* p += q in projective coordinates, by the complete law of Renes, Costello and Batina for a = -3.
 * It holds for equal points and for the point at infinity too. */
static void add_point(struct point *p, const struct point *q) {
  const struct modulus *f = &field;
  number xx, yy, zz, xy, yz, xz, u, v, minus, plus;
  multiply(xx, p->x, q->x, f), multiply(yy, p->y, q->y, f), multiply(zz, p->z, q->z, f);
  cross(xy, p->x, p->y, q->x, q->y, xx, yy);
  cross(yz, p->y, p->z, q->y, q->z, yy, zz);
  cross(xz, p->x, p->z, q->x, q->z, xx, zz);

  multiply(u, curve_b, zz, f), subtract(u, xz, u, f), triple(u); /* 3(xz - b zz) */
  subtract(minus, yy, u, f), add(plus, yy, u, f);
  triple(zz);
  multiply(u, curve_b, xz, f), subtract(u, u, zz, f), subtract(u, u, xx, f), triple(u); /* 3(b xz - 3zz - xx) */
  triple(xx), subtract(xx, xx, zz, f);                                                 /* 3xx - 3zz */

  multiply(p->x, xy, plus, f), multiply(v, yz, u, f), subtract(p->x, p->x, v, f);
  multiply(p->y, plus, minus, f), multiply(v, xx, u, f), add(p->y, p->y, v, f);
  multiply(p->z, yz, minus, f), multiply(v, xy, xx, f), add(p->z, p->z, v, f);
}

static void select_comb(struct point *p, limb index) {
  for (int i = 0; i < LIMBS; i++) {
    limb x = 0, y = 0, z = 0;
    for (limb entry = 0; entry < 16; entry++) {
      limb mask = opaque(-(((entry ^ index) - 1) >> (BITS - 1)));
      x |= comb[entry].x[i] & mask, y |= comb[entry].y[i] & mask, z |= comb[entry].z[i] & mask;
    }
    p->x[i] = x, p->y[i] = y, p->z[i] = z;
  }
}

/* The plain x coordinate of kG, for a plain k. */
static void multiply_base(number x, const number k) {
  struct point sum, term;
  select_comb(&sum, 0);
  for (int column = 63; column >= 0; column--) {
    limb index = 0;
    for (int bit = 192 + column; bit >= 0; bit -= 64) index = index << 1 | (k[bit / BITS] >> bit % BITS & 1);
    select_comb(&term, index);
    add_point(&sum, &sum);
    add_point(&sum, &term);
  }
  invert(term.z, sum.z, &field);
  multiply(x, sum.x, term.z, &field);
  multiply(x, x, plain_one, &field);
}
