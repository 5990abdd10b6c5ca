#include "shim/message.h"

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, size, 1);
}

static void keep(void *arena, void *memory)
{
	(void)arena;
	(void)memory;
}

void *message_new(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
	void *message = arena_alloc(arena, 1, type->sizeof_message);
	protobuf_c_message_init(type, message);
	return message;
}

void *message_unpack(struct arena *arena, const ProtobufCMessageDescriptor *type, struct bytes bytes, struct error *err)
{
	ProtobufCAllocator allocator = { allocate, keep, arena };
	ProtobufCMessage *message =
		protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
	/* A NUL would cut a string short in silence. Then, as with a field that is repeated, packing gives less. */
	if (message && protobuf_c_message_get_packed_size(message) == bytes.size)
		return message;
	error_set(err, EINVAL, "malformed %s: %s", type->short_name,
	          message ? "a string has a NUL in it, or a field is given twice" : "it is not that protocol buffer");
	return NULL;
}

struct bytes message_pack(struct arena *arena, const void *message)
{
	if (!message)
		return (struct bytes){ "", 0 };
	uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message), 1);
	return (struct bytes){ (const char *)data, protobuf_c_message_pack(message, data) };
}

Pb__Any *message_any(struct arena *arena, const char *type_url, struct bytes value)
{
	Pb__Any *any = message_new(arena, &pb__any__descriptor);
	any->type_url = pb_text(type_url);
	any->has_value = true;
	any->value = pb_binary(value);
	return any;
}

Pb__Time *message_time(struct arena *arena, struct timespec time)
{
	Pb__Time *message = message_new(arena, &pb__time__descriptor);
	message->seconds = time.tv_sec;
	message->nanoseconds = (int32_t)time.tv_nsec;
	return message;
}

struct timespec message_now(void)
{
	struct timespec now;
	clock_gettime(CLOCK_REALTIME, &now);
	return now;
}
