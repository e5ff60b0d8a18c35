#pragma once
#include <stdint.h>

#define PRId8 "d"
#define PRId16 "d"
#define PRId32 "d"
#define PRIdPTR "d"
#define PRId64 "lld"
#define PRIdMAX "lld"

#define PRIi8 "i"
#define PRIi16 "i"
#define PRIi32 "i"
#define PRIiPTR "i"
#define PRIi64 "lli"
#define PRIiMAX "lli"

#define PRIu8 "u"
#define PRIu16 "u"
#define PRIu32 "u"
#define PRIuPTR "u"
#define PRIu64 "llu"
#define PRIuMAX "llu"

#define PRIx8 "x"
#define PRIx16 "x"
#define PRIx32 "x"
#define PRIxPTR "x"
#define PRIx64 "llx"
#define PRIxMAX "llx"

#define PRIX8 "X"
#define PRIX16 "X"
#define PRIX32 "X"
#define PRIXPTR "X"
#define PRIX64 "llX"
#define PRIXMAX "llX"
