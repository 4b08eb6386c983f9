/* Writes each kernel name once, with its demangled forms. */
#pragma once

#include "user/model/state.h"

struct names *names__new(struct writer *writer);
void names__free(struct names *names);

/* The id of the name's row. */
int64_t names__intern(struct names *names, const char *mangled);
