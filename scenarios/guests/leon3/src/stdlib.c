/* Number parsing, sorting and the rest of stdlib.h. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/runtime.h>

static int digit(char c) { return isdigit(c) ? c - '0' : isalpha(c) ? tolower(c) - 'a' + 10 : INT_MAX; }

/* Parses into a type whose largest value is max. */
static unsigned long long parse(const char *text, char **end, int base, unsigned long long max, bool is_signed) {
  const char *s = text;
  while (isspace(*s)) s++;
  bool negative = *s == '-', overflow = false;
  if (negative || *s == '+') s++;
  if ((base == 0 || base == 16) && s[0] == '0' && tolower(s[1]) == 'x' && isxdigit(s[2])) s += 2, base = 16;
  if (base == 0) base = *s == '0' ? 8 : 10;
  const char *first = s;
  unsigned long long n = 0;
  for (; digit(*s) < base; s++)
    overflow |= __builtin_mul_overflow(n, (unsigned)base, &n) || __builtin_add_overflow(n, digit(*s), &n);
  if (end) *end = (char *)(s == first ? text : s);
  if (is_signed && negative) max++;
  if (overflow || n > max) return errno = ERANGE, max;
  return negative ? -n : n;
}

API unsigned long long strtoull(const char *s, char **end, int base) { return parse(s, end, base, ULLONG_MAX, false); }
API long long strtoll(const char *s, char **end, int base) { return parse(s, end, base, LLONG_MAX, true); }
API unsigned long strtoul(const char *s, char **end, int base) { return parse(s, end, base, ULONG_MAX, false); }
API long strtol(const char *s, char **end, int base) { return parse(s, end, base, LONG_MAX, true); }
API int atoi(const char *s) { return strtol(s, NULL, 10); }
API long atol(const char *s) { return strtol(s, NULL, 10); }
API long long atoll(const char *s) { return strtoll(s, NULL, 10); }
API int abs(int x) { return x < 0 ? -x : x; }
API long labs(long x) { return x < 0 ? -x : x; }
API long long llabs(long long x) { return x < 0 ? -x : x; }

static unsigned long long rand_state = 1;

API void srand(unsigned seed) { rand_state = seed; }
API int rand(void) { return (rand_state = rand_state * 6364136223846793005 + 1) >> 33; }

typedef int compare_fn(const void *, const void *);

static void swap(char *a, char *b, size_t size) {
  while (size--) {
    char c = *a;
    *a++ = *b;
    *b++ = c;
  }
}

static void sift_down(char *heap, size_t parent, size_t count, size_t size, compare_fn compare) {
  for (size_t child; (child = 2 * parent + 1) < count; parent = child) {
    if (child + 1 < count && compare(heap + child * size, heap + (child + 1) * size) < 0) child++;
    if (compare(heap + parent * size, heap + child * size) >= 0) return;
    swap(heap + parent * size, heap + child * size, size);
  }
}

/* Heapsort. */
API void qsort(void *base, size_t count, size_t size, compare_fn compare) {
  for (size_t i = count / 2; i--;) sift_down(base, i, count, size, compare);
  while (count-- > 1) {
    swap(base, (char *)base + count * size, size);
    sift_down(base, 0, count, size, compare);
  }
}

API void *bsearch(const void *key, const void *base, size_t count, size_t size, compare_fn compare) {
  while (count) {
    char *middle = (char *)base + count / 2 * size;
    int order = compare(key, middle);
    if (!order) return middle;
    if (order > 0) base = middle + size, count--;
    count /= 2;
  }
  return NULL;
}
