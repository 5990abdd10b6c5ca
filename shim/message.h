/* Protocol buffers to and from bytes, in an arena. */
#pragma once

#include <time.h>

#include "base/arena.h"
#include "base/error.h"
#include "proto/outgoing.pb-c.h"

/* The generated structs have no const members, though packing only reads them. */
static inline char *pb_text(const char *text)
{
	return (char *)text;
}

static inline ProtobufCBinaryData pb_binary(struct bytes bytes)
{
	return (ProtobufCBinaryData){ bytes.size, (uint8_t *)bytes.data };
}

static inline struct bytes pb_bytes(ProtobufCBinaryData binary)
{
	return (struct bytes){ binary.data ? (const char *)binary.data : "", binary.len };
}

/* A message with every field at its default. */
void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type);
/* For the types of incoming.proto, whose strings are never NULL. Returns NULL, with *err set, for bad bytes. */
void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, struct bytes bytes,
                     struct error *err);
/* NULL is the empty message. */
struct bytes message_pack(struct arena *arena, const void *message);

Pb__Any *message_any(struct arena *arena, const char *type_url, struct bytes value);
Pb__Time *message_time(struct arena *arena, struct timespec time);
struct timespec message_now(void);
