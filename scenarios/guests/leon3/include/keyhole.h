#pragma once
#include <stddef.h>

/* Mark memory as secret and as public. keyhole knows them by name; elsewhere they do nothing. */
void classify(const void *p, size_t n);
void declassify(const void *p, size_t n);
