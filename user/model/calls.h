/* Decodes each call, tells the part of the model that it concerns, and writes its row. */
#pragma once

#include "user/model/state.h"

void calls__take(struct thread *thread, const struct call_record *record, size_t size);
void calls__take_late_failure(struct thread *thread, const struct call_record *record);
void calls__take_loss(struct thread *thread, const struct loss_record *record);
/* A row for a call that goes on, and will be taken when it ends. */
void calls__write_open(struct thread *thread, const struct call_record *record);
