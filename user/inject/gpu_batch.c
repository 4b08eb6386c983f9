#include "user/inject/gpu_batch.h"

#include "user/inject/probe_point.h"

#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	NAME_SLOTS = 256,
	MAX_NAME_BYTES = (MAX_GPU_NOTES - 2) * sizeof(struct gpu_note),
};

DEFINE_PROBE_POINT(deliver, "gpbpf_gpu_notes_v1", const void *notes, size_t size, uint64_t tid);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_note notes[MAX_GPU_NOTES];
static size_t count;
/* CUPTI shares one copy of a name among its records, so an address stands for the name. */
static struct name_slot {
	const char *name;
	uint16_t note;
} names[NAME_SLOTS];

bool gpu_batch__is_wanted(void)
{
	return is_probed(deliver);
}

static void hand_over(void)
{
	deliver(notes, count * sizeof(*notes), syscall(SYS_gettid));
	count = 0;
	memset(names, 0, sizeof(names));
}

static uint16_t add_name(const char *name)
{
	struct name_slot *slot = &names[(uintptr_t)name / 16 % NAME_SLOTS];

	if (slot->name == name)
		return slot->note;

	size_t length = strlen(name), room = 1 + gpu_notes_for_text(length);

	if (length > MAX_NAME_BYTES)
		return NO_NAME_NOTE;
	if (count + room >= MAX_GPU_NOTES)
		hand_over();
	*slot = (struct name_slot){ name, count };
	notes[count] = (struct gpu_note){ GPU_NOTE_NAME, .bytes = length };
	strncpy((char *)&notes[count + 1], name, (room - 1) * sizeof(*notes));
	count += room;
	return slot->note;
}

void gpu_batch__add(struct gpu_note note, const char *name)
{
	pthread_mutex_lock(&lock);
	if (count == MAX_GPU_NOTES)
		hand_over();
	note.name = name ? add_name(name) : NO_NAME_NOTE;
	notes[count++] = note;
	pthread_mutex_unlock(&lock);
}

void gpu_batch__hand_over(void)
{
	pthread_mutex_lock(&lock);
	hand_over();
	pthread_mutex_unlock(&lock);
}
