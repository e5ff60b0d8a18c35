/* Reads n bytes, or fewer if the file ends. */
static long read_fully(long file, uint8_t *into, long n) {
  long have = 0;
  while (have < n) {
    long got = kernel(CALL_READ, file, (long)(into + have), n - have, 0);
    if (got == 0) break;
    if (got < 0 && got != INTERRUPTED) return got;
    if (got > 0) have += got;
  }
  return have;
}

/* key has room for one byte more, which shows a file that is too long. */
static int read_key_file(long file, uint8_t key[KEY_BYTES + 1]) {
  long size = read_fully(file, key, KEY_BYTES + 1);
  if (size != KEY_BYTES) return size < 0 ? VAULT_NO_FILE : VAULT_BAD_KEY;
  VAULT_SECRET(key, KEY_BYTES);
  return VAULT_OK;
}
