/* Prints the same on any correct C library. argv[1] is a file that it may write. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t next(void) {
  static uint64_t x = 88172645463325252;
  x ^= x << 13, x ^= x >> 7;
  return x ^= x << 17;
}

static uint64_t any_width(void) {
  uint64_t x = next();
  return x >> next() % 64;
}

static void integers(void) {
  uint64_t sum = 0;
  for (int i = 0; i < 3000; i++) {
    uint64_t a = any_width(), b = any_width() | 1;
    int64_t s = i & 1 ? -a : a, t = i & 2 ? -b : b;
    uint64_t results[] = {a / b, a % b, s / t, s % t, a * b, a << i % 64, s >> i % 64, __builtin_clzll(b),
        __builtin_ctzll(b << 5 | 1ull << 63), __builtin_popcountll(a), __builtin_parityll(a), __builtin_ffsll(a),
        __builtin_bswap64(a), __builtin_bswap32(a), __builtin_clz(b), __builtin_clrsbll(s),
        (double)(a / 2), (float)(a / 2), (int64_t)(double)(s / 2), (int64_t)(float)(s / 2)};
    for (size_t j = 0; j < sizeof results / sizeof *results; j++) sum = sum * 1000003 + results[j];
    if (i % 300 == 0) printf("%" PRIx64 "\n", sum);
  }
}

static void formats(void) {
  for (int i = 0; i < 20; i++) {
    int x = i ? (int)any_width() : 0;
    printf("%d|%+8i|%-8u|%08x|%#X|%#o|%.0d|% .5d|%hhd|%hu|%*d|%lld\n", x, x, x, x, x, x, x, x, x, x, -12, x, -1ll * x * x);
  }
  double values[] = {0, -0.0, 0.5, 1.5, 2.5, 9.9999995, 1e-5, 123456789, 0.0001, 1e100, 5e-324, 100000, INFINITY, -1.0 / 3};
  for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
    double x = values[i];
    printf("%f|%.0f|%e|%g|%#g|%+012.3f|%-10.2G|%.17g|%g %g\n", x, x, x, x, x, x, x, x, floor(x), ceil(x));
  }
  char small[5];
  int n = snprintf(small, sizeof small, "%5s%-3c%.2s%%", "ab", 'c', "xyz");
  printf("%d [%s] %.15f\n", n, small, sqrt(n));
  const char *numbers[] = {" -12x", "0x1F", "077", "0x", "z", "18446744073709551616", "-9223372036854775809"};
  for (int i = 0; i < 7; i++) {
    char *end;
    errno = 0;
    long long x = strtoll(numbers[i], &end, 0);
    int out_of_range = errno == ERANGE;
    printf("%lld [%s] %d %llu\n", x, end, out_of_range, strtoull(numbers[i], NULL, 16));
  }
}

static int by_byte(const void *a, const void *b) { return memcmp(a, b, 1); }

static void strings(void) {
  char *s = strdup("the quick,, brown fox");
  memmove(s + 1, s, 9), memmove(s + 12, s + 14, 4);
  printf("%s|%s|%s|%zu|%d\n", s, strstr(s, "qu"), strrchr(s, 'o'), strcspn(s, "k"), strncmp(s, "ttz", 3) < 0);
  for (char *word = strtok(strdup(s), " ,"); word; word = strtok(NULL, " ,")) puts(word);
  qsort(s, strlen(s), 1, by_byte);
  printf("%s %s\n", s, (char *)bsearch("q", s, strlen(s), 1, by_byte));
}

static void heap(void) {
  static unsigned char *blocks[32];
  static size_t sizes[32];
  for (int i = 0; i < 600; i++) {
    unsigned k = next() % 32;
    size_t n = 64 * (1 + any_width() % 40);
    for (size_t j = 0; j < sizes[k]; j++)
      if (blocks[k][j] != k) abort();
    if (i % 3) blocks[k] = realloc(blocks[k], n);
    else if (free(blocks[k]), (uintptr_t)(blocks[k] = aligned_alloc(64, n)) % 64) abort();
    memset(blocks[k], k, sizes[k] = n);
  }
}

static void files(const char *path) {
  FILE *f = fopen(path, "w+");
  for (int i = 0; i < 1000; i++) fprintf(f, "line %d\n", i);
  char line[3000];
  fseek(f, 700, SEEK_SET);
  fputs(fgets(line, sizeof line, f), stdout);
  ungetc('!', f);
  printf("%ld\n", ftell(f));
  for (size_t n; (n = fread(line, 1, sizeof line, f));) printf("%zu %.4s\n", n, line);
  printf("%d\n", feof(f) != 0);
  fclose(f);
  remove(path);
  if (!fopen(path, "r")) puts(strerror(errno));
}

static jmp_buf escape;

static int dive(int depth) {
  volatile int kept = depth;
  if (depth == 20) longjmp(escape, 7);
  return depth > 20 ? 0 : dive(depth + 1) + kept;
}

static void goodbye(void) { printf("goodbye"); }
__attribute__((constructor)) static void hello(void) { atexit(goodbye); }

int main(int argc, char **argv) {
  printf("%d %s\n", argc, getenv("GREETING"));
  integers(), formats(), strings(), heap(), files(argv[1]);
  switch (setjmp(escape)) {
  case 0: dive(0); break;
  case 7: puts("escaped");
  }
  return 3;
}
