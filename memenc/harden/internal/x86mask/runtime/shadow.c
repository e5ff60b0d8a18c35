/* Reading and clearing masks, for memory that the kernel is about to see or has written. */
#include <linux/mman.h>

#include "runtime.h"

#define AT(type, addr) (*(type *)(addr))
#if SECRECY
#define MASK_AT(type, addr) (AT(type, (addr) + MASK_DISTANCE) & AT(type, (addr) + 2 * MASK_DISTANCE))
#else
#define MASK_AT(type, addr) AT(type, (addr) + MASK_DISTANCE)
#endif

#define MAKE_MEM_DEFINED 0x4d430002

word client_request(const word *request, word otherwise) {
  __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                   : "+d"(otherwise)
                   : "a"(request)
                   : "cc", "memory");
  return otherwise;
}

/* Tells an analysis of the hardened program that a range is public. It does nothing natively. */
void declassify_range(word addr, word size) { client_request((word[6]){MAKE_MEM_DEFINED, addr, size}, 0); }

static uint8_t plain_byte(word addr) { return AT(uint8_t, addr) ^ MASK_AT(uint8_t, addr); }
word plain_word(word addr) { return AT(loose_word, addr) ^ MASK_AT(loose_word, addr); }

void copy_plain(void *to, word from, word size) {
  word done = 0;
  for (; done + 8 <= size; done += 8) AT(loose_word, (word)to + done) = plain_word(from + done);
  for (; done < size; done++) AT(uint8_t, (word)to + done) = plain_byte(from + done);
}

static bool masked(word addr, word size) {
  word done = 0, any = 0;
  for (; done + 8 <= size; done += 8) any |= MASK_AT(loose_word, addr + done);
  for (; done < size; done++) any |= MASK_AT(uint8_t, addr + done);
  return any;
}

/* Writes only what is not zero yet, so that untouched pages stay free. */
static void wipe(word addr, word end) {
  for (; addr + 8 <= end; addr += 8)
    if (AT(loose_word, addr)) AT(loose_word, addr) = 0;
  for (; addr < end; addr++)
    if (AT(uint8_t, addr)) AT(uint8_t, addr) = 0;
}

void forget_masks(word addr, word size) {
  if (!in_window(addr, size)) return;
  for (word copy = 1; copy <= 1 + SECRECY; copy++) {
    word start = addr + copy * MASK_DISTANCE, end = start + size, first = page_up(start), last = end & -PAGE;
    if (size < 16 * PAGE || failed(KERNEL(madvise, first, last - first, MADV_DONTNEED))) {
      wipe(start, end);
    } else {
      wipe(start, first), wipe(last, end);
    }
  }
}

/* The destination has no masks, and the size is in whole words. */
void move_masks(word to, word from, word size) {
  for (word copy = 1; copy <= 1 + SECRECY; copy++)
    for (word at = copy * MASK_DISTANCE; at < copy * MASK_DISTANCE + size; at += 8)
      if (AT(word, from + at)) AT(word, to + at) = AT(word, from + at);
}

void unmask(word addr, word size) {
  if (!in_window(addr, size)) return;
  if (masked(addr, size)) copy_plain((void *)addr, addr, size);
  forget_masks(addr, size); /* a zero mask may still be marked secret */
}

/* Plain copies of a system call's inputs. The program's own bytes may be read-only. */
static word bounce_start, bounce_used;

void open_bounce(void) { bounce_start = reserve(0, WINDOW, PROT_READ | PROT_WRITE); }

void reset_bounce(void) {
  if (bounce_used > 1 << 20) KERNEL(madvise, bounce_start, page_up(bounce_used), MADV_DONTNEED);
  bounce_used = 0;
}

void *bounce(word size) {
  word addr = bounce_start + bounce_used;
  if (!bounce_start || size > WINDOW - bounce_used) stop("a system call has too much input", "");
  bounce_used += (size + 15) & -16;
  return (void *)addr;
}

word plain_input(word addr, word size) {
  if (!in_window(addr, size) || !masked(addr, size)) return addr;
  void *copy = bounce(size);
  declassify_range(addr, size);
  copy_plain(copy, addr, size);
  return (word)copy;
}

word plain_string(word addr) {
  word size = 0;
  if (!in_window(addr, 1)) return addr;
  while (plain_byte(addr + size++)) continue;
  return plain_input(addr, size);
}
