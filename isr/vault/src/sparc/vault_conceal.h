/* Concealment by instruction-set randomisation: a read of the text gives ciphertext. */

/* The template is the code with empty slots, as data: the program cannot read its own text.
 * The probe is two lines of text that differ only in their last words. */
extern HIDDEN const uint32_t NAME(template)[], NAME(template_words);
extern HIDDEN const volatile uint32_t NAME(probe)[8];

static int text_is_encrypted;

/* Returns why the key is not concealed, if it is not. */
static const char *conceal(void) {
  const volatile uint32_t *seen = NAME(probe);
  const uint32_t *written = NAME(template) + NAME(template_words) - 8;
  for (int i = 0; i < 8; i++) text_is_encrypted |= seen[i] != written[i];
  if (!text_is_encrypted) return "the text is not under ISR, so the key can be read";
  if (GUARDED && seen[0] == seen[4] && seen[1] == seen[5])
    return "this ISR mode falls to known plaintext, so the key can be read; use AES";
  return 0;
}

/* SPARC has no memory that is private to a thread. */
struct window {
  char unused;
};

static int open_window(struct window *w) { return w->unused = VAULT_OK; }
static void close_window(struct window *w) { (void)w; }
static void *window_stack(const struct window *w) { return (void)w, (void *)0; }

/* A slot is "sethi %hi(word), reg; or reg, %lo(word), reg". */
static int install(const key_schedule *schedule, const struct window *w) {
  volatile uint32_t *code = __builtin_assume_aligned(NAME(code), 4);
  long words = NAME(template_words);
  (void)w;
  if (kernel(CALL_MPROTECT, (long)code, NAME(map).code_size, READ | WRITE, 0)) return VAULT_SYSTEM;
  for (long i = 0; i < words; i++) code[i] = NAME(template)[i];
  for (uint32_t i = 0; i < NAME(map).slot_count; i++) {
    const struct slot *slot = &NAME(map).slots[i];
    uint32_t word = schedule->words[slot->schedule_offset / 4];
    code[slot->code_offset / 4] |= word >> 10;
    code[slot->code_offset / 4 + 1] |= word & 0x3ff;
  }
  if (text_is_encrypted && kernel(VAULT_ASIST_ENCRYPT, (long)code, 4 * words, 0, 0)) refuse("asist_encrypt failed");
  if (kernel(CALL_MPROTECT, (long)code, NAME(map).code_size, READ | EXECUTE, 0))
    refuse("cannot make the key's pages executable");
  for (long i = 0; i < words; i += 2) __asm__ volatile("flush %0" : : "r"(code + i) : "memory");
  return VAULT_OK;
}
