/* The program's address space. All of it lies in windows, each followed by its mask and
 * secrecy buffers, so that a constant distance leads from any byte to its shadows. */
#include <linux/mman.h>

#include "runtime.h"

#define PAGES (WINDOW / PAGE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

/* A frozen page must never become writable: rewritten code reads it without masks, or another process shares it. */
enum { FREE, USED, FROZEN };

static struct window {
  word start;
  uint8_t *pages;
  word ceiling; /* no page at or above this one is free */
} windows[256];
static size_t window_count;
static word break_start, break_end;

/* Maps fresh pages that cost nothing until touched. Returns 0 on failure. */
word reserve(word addr, word size, int protection) {
  long result = KERNEL(mmap, addr, size, protection, ANONYMOUS | MAP_NORESERVE | (addr ? MAP_FIXED : 0), -1, 0);
  return failed(result) ? 0 : result;
}

static bool add_window(word start) {
  word pages = reserve(0, PAGES, PROT_READ | PROT_WRITE);
  if (!pages || !reserve(start + WINDOW, WINDOW_SPAN - WINDOW, PROT_READ | PROT_WRITE)) return false;
  windows[window_count++] = (struct window){start, (uint8_t *)pages, PAGES};
  return true;
}

static struct window *window_of(word addr, word size) {
  for (struct window *w = windows; w < windows + window_count; w++)
    if (addr - w->start < WINDOW && size <= w->start + WINDOW - addr) return w;
  return NULL;
}

bool in_window(word addr, word size) { return window_of(addr, size); }
bool in_first_window(word addr) { return window_of(addr, 0) == windows; }

static void mark(word addr, word size, int state) {
  struct window *w = window_of(addr, size);
  word first = (addr - w->start) / PAGE, end = first + size / PAGE;
  memset(w->pages + first, state, size / PAGE);
  if (state == FREE && end > w->ceiling) w->ceiling = end;
}

static word count_pages(word addr, word size, int state) {
  struct window *w = window_of(addr, size);
  word count = 0;
  for (word at = addr; w && at < addr + size; at += PAGE) count += w->pages[(at - w->start) / PAGE] == state;
  return count;
}

static bool is_free(word addr, word size) { return count_pages(addr, size, FREE) == size / PAGE; }

void freeze(word addr, word size) { mark(addr, size, FROZEN); }

void open_first_window(word start, word end) {
  word size = start + WINDOW_SPAN - end;
  if (KERNEL(mmap, end, size, PROT_NONE, ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != (long)end ||
      !add_window(start))
    stop("the addresses of the mask buffer are taken", "");
  mark(start, end - start, USED);
  break_start = break_end = end;
}

/* Finds the highest free range, which leaves the bottom of the first window to brk. */
static word find_room(word size) {
  for (struct window *w = windows; size <= WINDOW && w < windows + COUNT(windows); w++) {
    if (w == windows + window_count) {
      word start = reserve(0, WINDOW_SPAN, PROT_NONE);
      if (!start || !add_window(start)) break;
    }
    while (w->ceiling && w->pages[w->ceiling - 1] != FREE) w->ceiling--;
    for (word page = w->ceiling, run = 0; page--;) {
      run = w->pages[page] == FREE ? run + PAGE : 0;
      if (run == size) return w->start + page * PAGE;
    }
  }
  return 0;
}

/* A request past the size of a window could have been met natively, so it must not just fail. */
static word find_room_or_stop(word size) {
  word room = find_room(size), native = room ? 0 : reserve(0, size, PROT_NONE);
  if (native) stop_with_number("one mapping is larger than the distance to its masks: ", size);
  return room;
}

long map(word addr, word size, int protection, int flags, int fd, word offset) {
  bool shared = (flags & MAP_TYPE) != MAP_PRIVATE, fixed = flags & (MAP_FIXED | MAP_FIXED_NOREPLACE);
  if (!size || (fixed && addr % PAGE)) return -EINVAL;
  if (!(size = page_up(size))) return -ENOMEM;
  if (shared && protection & PROT_WRITE) stop("writable shared memory cannot be masked", "");
  if (flags & MAP_32BIT || (fixed && !in_window(addr, size))) stop_with_number("no mask buffer for a mapping at ", addr);
  if (flags & MAP_FIXED_NOREPLACE && !is_free(addr, size)) return -EEXIST;
  if (!fixed && !(addr = find_room_or_stop(size))) return -ENOMEM;
  drop_modules(addr, size);
  long result = KERNEL(mmap, addr, size, protection, (flags & ~MAP_FIXED_NOREPLACE) | MAP_FIXED, fd, offset);
  if (failed(result)) return result;
  if (fixed && !is_free(addr, size)) forget_masks(addr, size);
  mark(addr, size, shared ? FROZEN : USED);
  if (protection & PROT_EXEC) add_module((const struct module *)addr);
  return result;
}

long unmap(word addr, word size) {
  if (addr % PAGE || !(size = page_up(size))) return -EINVAL;
  if (!in_window(addr, size)) return 0; /* the program has nothing there */
  drop_modules(addr, size);
  if (!reserve(addr, size, PROT_NONE)) return -ENOMEM;
  forget_masks(addr, size);
  mark(addr, size, FREE);
  return 0;
}

long remap(word addr, word size, word new_size, int flags, word to) {
  size = page_up(size), new_size = page_up(new_size);
  if (addr % PAGE || !size || !new_size) return -EINVAL;
  if (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED) || count_pages(addr, size, FROZEN)) stop("this mremap is not supported", "");
  if (count_pages(addr, size, USED) != size / PAGE) return -EFAULT;
  if (flags & MREMAP_FIXED) {
    if (!in_window(to, new_size)) stop_with_number("no mask buffer for a mapping at ", to);
  } else if (new_size <= size) {
    if (new_size < size) unmap(addr + new_size, size - new_size);
    return addr;
  } else if (in_window(addr, new_size) && is_free(addr + size, new_size - size)) {
    KERNEL(munmap, addr + size, new_size - size);
    long result = KERNEL(mremap, addr, size, new_size);
    if (failed(result)) reserve(addr + size, new_size - size, PROT_NONE);
    else mark(addr, new_size, USED);
    return result;
  } else if (!(flags & MREMAP_MAYMOVE) || !(to = find_room_or_stop(new_size))) {
    return -ENOMEM;
  }
  drop_modules(to, new_size);
  long result = KERNEL(mremap, addr, size, new_size, flags | MREMAP_FIXED, to);
  if (failed(result)) return result;
  forget_masks(to, new_size);
  mark(to, new_size, USED);
  move_masks(to, addr, smaller(size, new_size));
  unmap(addr, size);
  return result;
}

long protect(word addr, word size, int protection) {
  if (addr % PAGE) return -EINVAL;
  if ((size = page_up(size)) && (!in_window(addr, size) || count_pages(addr, size, FREE))) return -ENOMEM;
  if (protection & PROT_EXEC) stop("code made at run time cannot be masked", "");
  if (protection & PROT_WRITE && count_pages(addr, size, FROZEN)) stop("constant or shared pages cannot be made writable", "");
  return KERNEL(mprotect, addr, size, protection);
}

long advise(word addr, word size, int advice) {
  /* Under these, pages would become zero at a time when their masks cannot follow. */
  if (advice == MADV_WIPEONFORK) return -EINVAL;
  if (advice == MADV_FREE) advice = MADV_DONTNEED;
  long result = KERNEL(madvise, addr, size, advice);
  if (advice == MADV_DONTNEED && !failed(result)) forget_masks(addr, page_up(size));
  return result;
}

word set_break(word addr) {
  word mapped = page_up(break_end), wanted = page_up(addr);
  if (addr < break_start || !in_first_window(addr) || !in_window(break_start, wanted - break_start)) return break_end;
  if (wanted < mapped) unmap(wanted, mapped - wanted);
  if (wanted > mapped && failed(map(mapped, wanted - mapped, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0)))
    return break_end;
  return break_end = addr;
}
