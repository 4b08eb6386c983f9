/* Closes links in threads, since each waits for the kernel's grace periods. */
#pragma once

#include "user/base/base.h"

struct closer *closer__new(void);
/* Waits for them. */
void closer__free(struct closer *closer);

void closer__close(struct closer *closer, int link);
/* Frees `thing` there, once every link that was handed over before has closed. */
void closer__defer(struct closer *closer, void *thing, GDestroyNotify free_thing);
