/* Concealment by protection keys: the vault's pages are execute-only. */

enum { BAD_ADDRESS = -14, PRIVATE_ANONYMOUS = 0x22, DISABLE_ACCESS = 1, PRIVATE_STACK_BYTES = 32768 };

static int has_protection_keys;

static int cpu_has_protection_keys(void) {
  uint32_t a = 0, b, c = 0, d;
  __asm__("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
  if (a < 7) return 0;
  a = 7, c = 0;
  __asm__("cpuid" : "+a"(a), "=b"(b), "+c"(c), "=d"(d));
  return c >> 4 & 1; /* OSPKE */
}

/* With all protection keys taken, mprotect succeeds and the pages stay readable.
 * So the kernel is asked to read their last byte, which is an empty file name. */
static void seal(void) {
  if (kernel(CALL_MPROTECT, (long)NAME(code), NAME(map).code_size, EXECUTE, 0))
    refuse("cannot make the key's pages execute-only");
  if (GUARDED && has_protection_keys &&
      kernel(CALL_ACCESS, (long)NAME(code) + NAME(map).code_size - 1, 0, 0, 0) != BAD_ADDRESS)
    refuse("the key's pages stay readable, since all protection keys are taken");
}

/* Returns why the key is not concealed, if it is not. */
static const char *conceal(void) {
  has_protection_keys = cpu_has_protection_keys();
  seal();
  return has_protection_keys ? 0 : "this machine has no protection keys, so the key can be read";
}

/* A window is a protection key that only this thread may use, and a stack under that key. */
struct window {
  long key, stack;
};

/* The thread keeps its right to a freed key. Allocating it again takes that away, with no wrpkru. */
static void close_window(struct window *w) {
  if (w->key < 0) return;
  if (w->stack > 0) kernel(CALL_MUNMAP, w->stack, PRIVATE_STACK_BYTES, 0, 0);
  kernel(CALL_PKEY_FREE, w->key, 0, 0, 0);
  kernel(CALL_PKEY_FREE, kernel(CALL_PKEY_ALLOC, 0, DISABLE_ACCESS, 0, 0), 0, 0, 0);
}

static int open_window(struct window *w) {
  w->key = -1, w->stack = 0;
  if (!GUARDED || !has_protection_keys) return VAULT_OK;
  if ((w->key = kernel(CALL_PKEY_ALLOC, 0, 0, 0, 0)) < 0) return VAULT_NO_PROTECTION_KEY;
  w->stack = kernel(CALL_MMAP, 0, PRIVATE_STACK_BYTES, 0, PRIVATE_ANONYMOUS);
  if (w->stack < 0 || kernel(CALL_PKEY_MPROTECT, w->stack, PRIVATE_STACK_BYTES, READ | WRITE, w->key)) return VAULT_SYSTEM;
  return VAULT_OK;
}

static void *window_stack(const struct window *w) { return w->stack ? (void *)(w->stack + PRIVATE_STACK_BYTES) : 0; }

/* wrpkru starts with 0f 01 and xrstor with 0f ae. A jump into either could lift the protection. */
static int spells_gadget(uint64_t value) {
  int found = 0;
  for (int i = 0; i < 7; i++, value >>= 8) found |= ((uint16_t)value == 0x010f) | ((uint16_t)value == 0xae0f);
  return found;
}

/* A slot is "mov $immediate, reg; rol $count, reg", with the least count that spells no gadget. */
static void fill(const struct slot *slot, const key_schedule *schedule) {
  typedef volatile uint32_t __attribute__((aligned(1), may_alias)) immediate32;
  typedef volatile uint64_t __attribute__((aligned(1), may_alias)) immediate64;
  volatile uint8_t *at = NAME(code) + slot->code_offset;
  int width = slot->width, count = 0;
  uint64_t value = width == 8 ? schedule->limbs[slot->schedule_offset / 8] : schedule->words[slot->schedule_offset / 4];
  for (; GUARDED && spells_gadget(value); count++) {
    if (count == 8 * width) refuse("every encoding of this key spells wrpkru or xrstor");
    value = value >> 1 | (value & 1) << (8 * width - 1);
  }
  if (width == 8)
    *(immediate64 *)at = value, at[11] = (uint8_t)count;
  else
    *(immediate32 *)at = (uint32_t)value, at[6] = (uint8_t)count;
}

static int install(const key_schedule *schedule, const struct window *w) {
  long call = w->key < 0 ? CALL_MPROTECT : CALL_PKEY_MPROTECT;
  if (kernel(call, (long)NAME(code), NAME(map).code_size, READ | WRITE, w->key)) return VAULT_SYSTEM;
  for (uint32_t i = 0; i < NAME(map).slot_count; i++) fill(&NAME(map).slots[i], schedule);
  seal();
  return VAULT_OK;
}
