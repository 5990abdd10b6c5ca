#include "unit.h"

#include <errno.h>

#include "sandbox/netlink.h"

static struct bytes sent(const struct netlink_request *request)
{
	return (struct bytes){ request->data, request->size };
}

static void what_is_built_reads_back(void **state)
{
	(void)state;
	uint64_t seed = 1;
	char data[64];
	FOR_EACH_IN_TABLE(byte, data)
		*byte = (char)random_next(&seed);
	for (int round = 0; round < 500; round++) {
		struct netlink_request request = { 0 };
		size_t sizes[8], header_size = 1 + random_below(&seed, sizeof(data));
		netlink_begin(&request, 20, 0, data, header_size);
		size_t nest = netlink_begin_nest(&request, 7);
		FOR_EACH_IN_TABLE(size, sizes)
			netlink_put(&request, 3, data, *size = random_below(&seed, sizeof(data)));
		netlink_end_nest(&request, nest);

		struct bytes rest = sent(&request);
		struct netlink_item message, outer, inner;
		char header[sizeof(data)];
		assert_int_equal(netlink_next_message(&rest, &message), 1);
		assert_true(message.type == 20 && rest.size == 0);
		assert_int_equal(netlink_take(&message.payload, header, header_size), 0);
		assert_memory_equal(header, data, header_size);
		assert_int_equal(netlink_next_attribute(&message.payload, &outer), 1);
		assert_int_equal(outer.type, 7);
		FOR_EACH_IN_TABLE(size, sizes) {
			assert_int_equal(netlink_next_attribute(&outer.payload, &inner), 1);
			assert_int_equal(inner.payload.size, *size);
			assert_memory_equal(inner.payload.data, data, *size);
		}
		assert_int_equal(netlink_next_attribute(&outer.payload, &inner), 0);
	}
}

static void a_request_that_overflows_is_not_sent(void **state)
{
	(void)state;
	struct netlink_request request = { 0 };
	for (int i = 0; i < NETLINK_REQUEST_MAX; i++) {
		netlink_begin(&request, 20, 0, "abc", 3);
		size_t nest = netlink_begin_nest(&request, 1);
		netlink_put_string(&request, 2, "value");
		netlink_end_nest(&request, nest);
		netlink_want_ack(&request);
	}
	assert_true(request.size <= NETLINK_REQUEST_MAX);
	assert_int_equal(netlink_exchange(-1, &request, NULL), -EMSGSIZE);
}

static void a_reply_ends_with_the_kernels_code(void **state)
{
	(void)state;
	static const int rows[][3] = {
		{ NLMSG_ERROR, 0, 1 },         { NLMSG_ERROR, -EPERM, -EPERM },      { NLMSG_DONE, 0, 1 },
		{ NLMSG_DONE, -EIO, -EIO },    { NLMSG_ERROR, INT32_MIN, -EBADMSG }, { NLMSG_ERROR, 5, -EBADMSG },
		{ NLMSG_MIN_TYPE, -EPERM, 0 },
	};
	FOR_EACH_IN_TABLE(row, rows) {
		struct netlink_request reply = { 0 };
		netlink_begin(&reply, (uint16_t)(*row)[0], 0, &(*row)[1], sizeof(int));
		assert_int_equal(netlink_read_reply(sent(&reply), NULL), (*row)[2]);
		while (--reply.size > 0)
			assert_int_equal(netlink_read_reply(sent(&reply), NULL), -EBADMSG);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_built_reads_back),
		cmocka_unit_test(a_request_that_overflows_is_not_sent),
		cmocka_unit_test(a_reply_ends_with_the_kernels_code),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
