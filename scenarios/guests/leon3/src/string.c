#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/runtime.h>

typedef unsigned char u8;

static inline void *copy_forward(void *to, const void *from, size_t n) {
  u8 *t = to;
  const u8 *f = from;
  if (((uintptr_t)t ^ (uintptr_t)f) % 4 == 0) {
    for (; n && (uintptr_t)t % 4; n--) *t++ = *f++;
    for (; n >= 4; n -= 4, t += 4, f += 4) *(uint32_t *)t = *(const uint32_t *)f;
  }
  while (n--) *t++ = *f++;
  return to;
}

API void *memcpy(void *restrict to, const void *restrict from, size_t n) { return copy_forward(to, from, n); }

API void *memmove(void *to, const void *from, size_t n) {
  if ((uintptr_t)to - (uintptr_t)from >= n) return copy_forward(to, from, n);
  while (n--) ((u8 *)to)[n] = ((const u8 *)from)[n];
  return to;
}

API void *memset(void *to, int c, size_t n) {
  u8 *t = to;
  for (; n && (uintptr_t)t % 4; n--) *t++ = c;
  for (uint32_t word = (u8)c * 0x01010101u; n >= 4; n -= 4, t += 4) *(uint32_t *)t = word;
  while (n--) *t++ = c;
  return to;
}

API void explicit_bzero(void *to, size_t n) { memset(to, 0, n); }

API int memcmp(const void *a, const void *b, size_t n) {
  for (const u8 *x = a, *y = b; n--; x++, y++)
    if (*x != *y) return *x - *y;
  return 0;
}

API void *memchr(const void *s, int c, size_t n) {
  for (const u8 *p = s; n--; p++)
    if (*p == (u8)c) return (void *)p;
  return NULL;
}

API size_t strnlen(const char *s, size_t n) {
  size_t length = 0;
  while (length < n && s[length]) length++;
  return length;
}

API size_t strlen(const char *s) {
  const char *end = s;
  while (*end) end++;
  return end - s;
}

API int strncmp(const char *a, const char *b, size_t n) {
  for (; n && *a && *a == *b; n--) a++, b++;
  return n ? (u8)*a - (u8)*b : 0;
}

API int strncasecmp(const char *a, const char *b, size_t n) {
  for (; n && *a && tolower(*a) == tolower(*b); n--) a++, b++;
  return n ? tolower((u8)*a) - tolower((u8)*b) : 0;
}

API int strcmp(const char *a, const char *b) { return strncmp(a, b, SIZE_MAX); }
API int strcasecmp(const char *a, const char *b) { return strncasecmp(a, b, SIZE_MAX); }

API char *stpcpy(char *restrict to, const char *restrict from) {
  while ((*to = *from++)) to++;
  return to;
}

API char *strcpy(char *restrict to, const char *restrict from) { return stpcpy(to, from), to; }
API char *strcat(char *restrict to, const char *restrict from) { return stpcpy(to + strlen(to), from), to; }

API char *strncpy(char *restrict to, const char *restrict from, size_t n) {
  size_t length = strnlen(from, n);
  memset(to + length, 0, n - length);
  return memcpy(to, from, length);
}

API char *strncat(char *restrict to, const char *restrict from, size_t n) {
  char *end = to + strlen(to);
  n = strnlen(from, n);
  memcpy(end, from, n);
  end[n] = 0;
  return to;
}

API char *strchr(const char *s, int c) {
  for (; *s != (char)c; s++)
    if (!*s) return NULL;
  return (char *)s;
}

API char *strrchr(const char *s, int c) {
  for (size_t n = strlen(s) + 1; n--;)
    if (s[n] == (char)c) return (char *)s + n;
  return NULL;
}

API char *strstr(const char *s, const char *part) {
  for (size_t n = strlen(part); strncmp(s, part, n); s++)
    if (!*s) return NULL;
  return (char *)s;
}

API size_t strspn(const char *s, const char *set) {
  size_t n = 0;
  while (s[n] && strchr(set, s[n])) n++;
  return n;
}

API size_t strcspn(const char *s, const char *set) {
  size_t n = 0;
  while (!strchr(set, s[n])) n++;
  return n;
}

API char *strpbrk(const char *s, const char *set) {
  s += strcspn(s, set);
  return *s ? (char *)s : NULL;
}

API char *strtok(char *restrict s, const char *restrict separators) {
  static char *rest;
  if (!s && !(s = rest)) return NULL;
  s += strspn(s, separators);
  if ((rest = strpbrk(s, separators))) *rest++ = 0;
  return *s ? s : NULL;
}

API char *strdup(const char *s) {
  char *copy = malloc(strlen(s) + 1);
  return copy ? strcpy(copy, s) : NULL;
}

API char *strerror(int number) {
  static char *const messages[] = {
      [0] = "Success",
      [EPERM] = "Operation not permitted",
      [ENOENT] = "No such file or directory",
      [EIO] = "Input/output error",
      [EBADF] = "Bad file descriptor",
      [ENOMEM] = "Cannot allocate memory",
      [EACCES] = "Permission denied",
      [EFAULT] = "Bad address",
      [EEXIST] = "File exists",
      [ENOTDIR] = "Not a directory",
      [EISDIR] = "Is a directory",
      [EINVAL] = "Invalid argument",
      [ENOSPC] = "No space left on device",
      [EROFS] = "Read-only file system",
      [ERANGE] = "Numerical result out of range",
  };
  return (size_t)number < sizeof messages / sizeof *messages && messages[number] ? messages[number] : "Unknown error";
}
