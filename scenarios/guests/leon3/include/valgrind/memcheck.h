/* Valgrind has no SPARC port. These let a constant-time harness build for the Leon3 unchanged. */
#pragma once
#include <keyhole.h>

#define VALGRIND_MAKE_MEM_UNDEFINED(p, n) classify((const void *)(p), n)
#define VALGRIND_MAKE_MEM_DEFINED(p, n) declassify((const void *)(p), n)
#define VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(p, n) declassify((const void *)(p), n)
