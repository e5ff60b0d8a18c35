/* Shared by the runtime's own sources. */
#pragma once

/* Weak, so that a program may bring its own. */
#define API __attribute__((weak))

/* The decimal digits of a double: 0.d[0]d[1]... times ten to the power of point. */
struct decimal {
  char d[1120];
  int count, point;
};

void __to_decimal(struct decimal *out, double magnitude);
void __round_decimal(struct decimal *x, int keep);
