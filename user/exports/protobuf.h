/* Messages of one type that follow each other read as one, so a file can be written in parts. */
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>
#include <stdio.h>

static inline void protobuf__write(const ProtobufCMessage *message, FILE *out, GByteArray *room)
{
	size_t size = protobuf_c_message_get_packed_size(message);

	if (size > room->len)
		g_byte_array_set_size(room, size);
	fwrite_unlocked(room->data, 1, protobuf_c_message_pack(message, room->data), out);
}
