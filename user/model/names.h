/* Writes each kernel name once, with its demangled forms. */
#pragma once

#include "user/model/state.h"

/* The id of the name's row. */
int64_t names__intern(struct model *model, const char *mangled);
