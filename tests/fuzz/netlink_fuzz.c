/* Whatever a reply holds, the reader hands out only bytes that lie within it, and always moves on. */
#include "fuzz.h"

#include <errno.h>

#include "sandbox/netlink.h"

static void assert_within(struct bytes part, struct bytes whole)
{
	assert(part.data >= whole.data && part.size <= whole.size &&
	       (size_t)(part.data - whole.data) <= whole.size - part.size);
}

static void walk_attributes(struct bytes whole, int depth)
{
	struct netlink_item item;
	for (struct bytes rest = whole, before = whole; netlink_next_attribute(&rest, &item) > 0; before = rest) {
		assert(rest.size < before.size);
		assert_within(rest, whole);
		assert_within(item.payload, before);
		if (depth > 0)
			walk_attributes(item.payload, depth - 1);
	}
}

static int read_message(struct netlink_item message, void *datagram)
{
	assert_within(message.payload, *(struct bytes *)datagram);
	char header[8];
	if (netlink_take(&message.payload, header, sizeof(header)) < 0)
		return -EBADMSG;
	walk_attributes(message.payload, 4);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes datagram = { (const char *)data, size };
	int result = netlink_read_reply(datagram, &(struct netlink_reader){ read_message, &datagram });
	assert(result >= -4095 && result <= 1);
	return 0;
}
