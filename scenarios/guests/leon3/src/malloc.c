/* A heap of size classes, four to each power of two, each with a free list. Blocks never merge or split. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/runtime.h>
#include <unistd.h>

enum { ALIGNMENT = 16, GROWTH = 1 << 16, LARGEST = 1 << 30, CLASSES = 112 };

/* A header has a 16-byte block to itself, so no ciphertext covers both it and the program's data. */
struct header {
  _Alignas(ALIGNMENT) size_t size; /* usable bytes */
  unsigned size_class;
  struct header *block; /* where the block starts: elsewhere only for aligned_alloc */
  struct header *next_free;
};

static struct header *free_lists[CLASSES];
static char *unused, *unused_end;

/* Rounds *n up to the size of its class. */
static unsigned class_of(size_t *n) {
  size_t units = *n ? (*n - 1) / ALIGNMENT : 0;
  unsigned shift = 0;
  while (units >> shift >= 8) shift++;
  *n = (((units >> shift) + 1) << shift) * ALIGNMENT;
  return 4 * shift + (units >> shift);
}

static void *carve(size_t n) {
  if (n > (size_t)(unused_end - unused)) {
    size_t more = n + GROWTH;
    char *p = sbrk(more);
    if (p == (char *)-1) return NULL;
    if (p != unused_end) unused = p + -(uintptr_t)p % ALIGNMENT;
    unused_end = p + more;
  }
  unused += n;
  return unused - n;
}

static void *allocate(size_t n) {
  if (n > LARGEST) return errno = ENOMEM, NULL;
  unsigned size_class = class_of(&n);
  struct header *h = free_lists[size_class];
  if (h) free_lists[size_class] = h->next_free;
  else if ((h = carve(sizeof *h + n))) *h = (struct header){n, size_class, h, NULL};
  return h ? h + 1 : NULL;
}

static void release(void *p) {
  if (!p) return;
  struct header *h = ((struct header *)p)[-1].block;
  h->next_free = free_lists[h->size_class];
  free_lists[h->size_class] = h;
}

API void *malloc(size_t n) { return allocate(n); }
API void free(void *p) { release(p); }

API void *calloc(size_t count, size_t size) {
  size_t n;
  if (__builtin_mul_overflow(count, size, &n)) return errno = ENOMEM, NULL;
  void *p = allocate(n);
  return p ? memset(p, 0, n) : NULL;
}

API void *realloc(void *p, size_t n) {
  if (!p) return allocate(n);
  size_t size = ((struct header *)p)[-1].size;
  if (n <= size) return p;
  void *larger = allocate(n);
  if (larger) memcpy(larger, p, size), release(p);
  return larger;
}

API void *aligned_alloc(size_t alignment, size_t n) {
  if (!alignment || alignment & (alignment - 1)) return errno = EINVAL, NULL;
  if (n > LARGEST) return errno = ENOMEM, NULL;
  struct header *p = allocate(n + alignment);
  if (!p) return NULL;
  size_t gap = -(uintptr_t)p % alignment;
  struct header *aligned = p + gap / ALIGNMENT;
  if (gap) aligned[-1] = (struct header){.size = p[-1].size - gap, .block = p - 1};
  return aligned;
}

API int posix_memalign(void **out, size_t alignment, size_t n) {
  void *p = aligned_alloc(alignment, n);
  if (!p) return errno;
  *out = p;
  return 0;
}
