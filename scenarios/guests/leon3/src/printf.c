/* The printf family, without %a, %n and wide characters: those make it fail. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/runtime.h>

/* A full buffer goes to the file. With no file, the rest is only counted. */
struct sink {
  char *buffer;
  size_t size, used, total;
  FILE *file;
  bool failed;
};

struct spec {
  bool left, zeros, alternate;
  char sign, conversion;
  int width, precision, bits; /* precision is negative if not given */
};

static void spill(struct sink *s) {
  s->failed |= fwrite(s->buffer, 1, s->used, s->file) != s->used;
  s->used = 0;
}

static void put(struct sink *s, char c) {
  if (s->used == s->size && s->file) spill(s);
  if (s->used < s->size) s->buffer[s->used++] = c;
  s->total++;
}

static void repeat(struct sink *s, char c, int n) {
  while (n-- > 0) put(s, c);
}

/* Writes what precedes a body of n characters, and returns how many spaces must follow it. */
static int open_field(struct sink *s, const struct spec *f, const char *prefix, int n) {
  int padding = f->width - n - (int)strlen(prefix);
  if (!f->left && !f->zeros) repeat(s, ' ', padding);
  while (*prefix) put(s, *prefix++);
  if (!f->left && f->zeros) repeat(s, '0', padding);
  return f->left ? padding : 0;
}

static void put_text(struct sink *s, struct spec *f, const char *prefix, const char *text, int n) {
  f->zeros = false;
  int after = open_field(s, f, prefix, n);
  while (n--) put(s, *text++);
  repeat(s, ' ', after);
}

static void put_integer(struct sink *s, struct spec *f, va_list *args) {
  char c = f->conversion, digits[22], prefix[3] = "";
  unsigned base = c == 'o' ? 8 : strchr("xXp", c) ? 16 : 10, unused = 64 - f->bits;
  uint64_t x = (f->bits == 64 ? va_arg(*args, uint64_t) : va_arg(*args, unsigned)) << unused;
  if (c == 'd' || c == 'i') {
    prefix[0] = (int64_t)x < 0 ? '-' : f->sign;
    if ((int64_t)x < 0) x = -x;
  }
  x >>= unused;
  if (base == 16 && (c == 'p' || (f->alternate && x))) prefix[0] = '0', prefix[1] = c == 'X' ? 'X' : 'x';
  int n = 0;
  for (; x; x /= base) digits[n++] = (c == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[x % base];
  int length = f->precision < 0 ? 1 : f->precision, least = n + (base == 8 && f->alternate);
  if (length < least) length = least;
  f->zeros &= f->precision < 0;
  int after = open_field(s, f, prefix, length);
  repeat(s, '0', length - n);
  while (n) put(s, digits[--n]);
  repeat(s, ' ', after);
}

/* Writes x with its point after `point` digits, then `places` digits and the suffix. */
static void put_decimal(struct sink *s, const struct spec *f, const char *sign, const struct decimal *x, int point,
                        int places, const char *suffix) {
  int whole = point > 0 ? point : 1;
  bool dot = places || f->alternate;
  int after = open_field(s, f, sign, whole + dot + places + strlen(suffix));
  for (int i = point - whole; i < point + places; i++) {
    put(s, i >= 0 && i < x->count ? '0' + x->d[i] : '0');
    if (i == point - 1 && dot) put(s, '.');
  }
  while (*suffix) put(s, *suffix++);
  repeat(s, ' ', after);
}

/* Not inlined, so that only floating-point conversions pay for its stack. */
__attribute__((noinline)) static void put_double(struct sink *s, struct spec *f, va_list *args) {
  double value = va_arg(*args, double);
  char sign[2] = {signbit(value) ? '-' : f->sign}, style = tolower(f->conversion), exponent[8] = "";
  bool upper = isupper(f->conversion), general = style == 'g';
  if (!isfinite(value)) return put_text(s, f, sign, isnan(value) ? upper ? "NAN" : "nan" : upper ? "INF" : "inf", 3);
  struct decimal x;
  __to_decimal(&x, fabs(value));
  int places = f->precision < 0 ? 6 : f->precision;
  if (general && places) places--;
  __round_decimal(&x, style == 'f' ? x.point + places : 1 + places);
  if (general && x.point > -4 && x.point <= places + 1) style = 'f', places -= x.point - 1;
  int point = style == 'f' ? x.point : 1;
  if (general && !f->alternate) places = x.count > point ? x.count - point : 0;
  if (style != 'f') snprintf(exponent, sizeof exponent, "%c%+03d", upper ? 'E' : 'e', x.point - 1);
  put_decimal(s, f, sign, &x, point, places, exponent);
}

static int parse_number(const char **p, va_list *args) {
  if (**p == '*') return ++*p, va_arg(*args, int);
  int n = 0;
  while (isdigit(**p)) n = 10 * n + *(*p)++ - '0';
  return n;
}

static const char *parse_spec(const char *p, struct spec *f, va_list *args) {
  *f = (struct spec){.precision = -1, .bits = 32};
  for (; *p && strchr("-0#+ ", *p); p++) {
    f->left |= *p == '-', f->zeros |= *p == '0', f->alternate |= *p == '#';
    if (*p == '+' || (*p == ' ' && !f->sign)) f->sign = *p;
  }
  if ((f->width = parse_number(&p, args)) < 0) f->left = true, f->width = -f->width;
  if (*p == '.') p++, f->precision = parse_number(&p, args);
  for (; *p && strchr("hljztL", *p); p++) {
    if (*p == 'h') f->bits /= 2;
    if (*p == 'j' || (*p == 'l' && p[1] == 'l')) f->bits = 64;
  }
  f->conversion = *p;
  return p;
}

static bool convert(struct sink *s, struct spec *f, va_list *args) {
  char c = f->conversion;
  if (!c) return false;
  if (c == '%') put(s, c);
  else if (strchr("diuoxXp", c)) put_integer(s, f, args);
  else if (strchr("feEFgG", c)) put_double(s, f, args);
  else if (c == 'c') put_text(s, f, "", &(char){va_arg(*args, int)}, 1);
  else if (c == 's') {
    const char *text = va_arg(*args, const char *) ?: "(null)";
    put_text(s, f, "", text, strnlen(text, f->precision));
  } else return false;
  return true;
}

static int format_to(struct sink *s, const char *p, va_list args) {
  for (struct spec f; *p && !s->failed; p++) {
    if (*p != '%') put(s, *p);
    else if (p = parse_spec(p + 1, &f, &args), !convert(s, &f, &args)) return errno = EINVAL, -1;
  }
  return s->total;
}

API int vfprintf(FILE *f, const char *format, va_list args) {
  char buffer[128];
  struct sink s = {.buffer = buffer, .size = sizeof buffer, .file = f};
  int n = format_to(&s, format, args);
  spill(&s);
  return s.failed ? -1 : n;
}

API int vsnprintf(char *out, size_t size, const char *format, va_list args) {
  struct sink s = {.buffer = out, .size = size ? size - 1 : 0};
  int n = format_to(&s, format, args);
  if (size) out[s.used] = 0;
  return n;
}

#define FORWARD(call) \
  va_list args; \
  va_start(args, format); \
  int n = call; \
  va_end(args); \
  return n

API int vprintf(const char *format, va_list args) { return vfprintf(stdout, format, args); }
API int vsprintf(char *out, const char *format, va_list args) { return vsnprintf(out, SIZE_MAX, format, args); }
API int printf(const char *format, ...) { FORWARD(vprintf(format, args)); }
API int fprintf(FILE *f, const char *format, ...) { FORWARD(vfprintf(f, format, args)); }
API int sprintf(char *out, const char *format, ...) { FORWARD(vsprintf(out, format, args)); }
API int snprintf(char *out, size_t size, const char *format, ...) { FORWARD(vsnprintf(out, size, format, args)); }
