/*
 * The egress wall. `nft list ruleset` shows it, in effect, as:
 *
 *	table inet runberm {
 *		chain refuse {
 *			meta l4proto tcp reject with tcp reset
 *			reject with icmpx admin-prohibited
 *		}
 *		chain output {
 *			type filter hook output priority filter; policy drop;
 *			ip daddr 127.0.0.11 goto refuse
 *			ct direction original ct original ip daddr 127.0.0.11 goto refuse
 *			oif lo ct state new ct mark set ct mark | LOCAL_MARK
 *			oif lo accept
 *			ct direction reply ct mark & LOCAL_MARK == 0 accept
 *			icmpv6 type { nd-router-solicit, nd-neighbor-solicit, nd-neighbor-advert } accept
 *			goto refuse
 *		}
 *		chain forward {
 *			type filter hook forward priority filter; policy drop;
 *		}
 *	}
 */
#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>

#include "base/fd.h"
#include "sandbox/netlink.h"
#include "sandbox/network.h"

#define TABLE "runberm"
#define OUTPUT_CHAIN "output"
#define FORWARD_CHAIN "forward"
#define REFUSE_CHAIN "refuse"

#define LOOPBACK_INDEX 1
/* The bit of a connection's mark that says it began inside the namespace. */
#define LOCAL_MARK 0x10000000U

/* A rule is a list of steps that share one register. It ends at the first comparison that fails. */
enum step_kind {
	END,
	LOAD_META,       /* value: NFT_META_* */
	LOAD_CONNECTION, /* value: NFT_CT_* */
	LOAD_FIRST_DESTINATION,
	LOAD_DESTINATION,
	LOAD_ICMP_TYPE,
	KEEP_BITS,
	SET_BITS,
	STORE_CONNECTION, /* value: NFT_CT_* */
	IS_BYTE,
	IS_WORD,
	IS_ADDRESS,
	ACCEPT,
	REFUSE,
	SEND_RESET,
	SEND_PROHIBITED,
};

struct step {
	enum step_kind kind;
	uint32_t value;
};

struct rule {
	const char *chain;
	struct step steps[8];
};

/* clang-format off */
#define META_IS(key, comparison, value) { LOAD_META, key }, { comparison, value }
#define ON_LOOPBACK META_IS(NFT_META_OIF, IS_WORD, LOOPBACK_INDEX)
#define FAMILY_IS(family) META_IS(NFT_META_NFPROTO, IS_BYTE, family)
#define PROTOCOL_IS(protocol) META_IS(NFT_META_L4PROTO, IS_BYTE, protocol)
#define DIRECTION_IS(direction) { LOAD_CONNECTION, NFT_CT_DIRECTION }, { IS_BYTE, direction }
#define ICMPV6_IS(type) FAMILY_IS(NFPROTO_IPV6), PROTOCOL_IS(IPPROTO_ICMPV6), { LOAD_ICMP_TYPE, 0 }, { IS_BYTE, type }

static const struct rule rules[] = {
	/* An engine's resolver passes names on to the world. It is known by its address after DNAT, and before. */
	{ OUTPUT_CHAIN, { FAMILY_IS(NFPROTO_IPV4), { LOAD_DESTINATION, 0 }, { IS_ADDRESS, NETWORK_ENGINE_RESOLVER },
	                  { REFUSE, 0 } } },
	{ OUTPUT_CHAIN, { FAMILY_IS(NFPROTO_IPV4), DIRECTION_IS(IP_CT_DIR_ORIGINAL), { LOAD_FIRST_DESTINATION, 0 },
	                  { IS_ADDRESS, NETWORK_ENGINE_RESOLVER }, { REFUSE, 0 } } },
	/*
	 * IPV6_FREEBIND lets anyone send over loopback from an outside address. That must not count as an inbound
	 * connection, or its replies would be a way out.
	 */
	{ OUTPUT_CHAIN, { ON_LOOPBACK, { LOAD_CONNECTION, NFT_CT_STATE }, { IS_WORD, NF_CT_STATE_BIT(IP_CT_NEW) },
	                  { LOAD_CONNECTION, NFT_CT_MARK }, { SET_BITS, LOCAL_MARK },
	                  { STORE_CONNECTION, NFT_CT_MARK } } },
	{ OUTPUT_CHAIN, { ON_LOOPBACK, { ACCEPT, 0 } } },
	{ OUTPUT_CHAIN, { DIRECTION_IS(IP_CT_DIR_REPLY), { LOAD_CONNECTION, NFT_CT_MARK }, { KEEP_BITS, LOCAL_MARK },
	                  { IS_WORD, 0 }, { ACCEPT, 0 } } },
	{ OUTPUT_CHAIN, { ICMPV6_IS(ND_ROUTER_SOLICIT), { ACCEPT, 0 } } },
	{ OUTPUT_CHAIN, { ICMPV6_IS(ND_NEIGHBOR_SOLICIT), { ACCEPT, 0 } } },
	{ OUTPUT_CHAIN, { ICMPV6_IS(ND_NEIGHBOR_ADVERT), { ACCEPT, 0 } } },
	{ OUTPUT_CHAIN, { { REFUSE, 0 } } },
	/* TCP retries a packet that was only dropped, for minutes. */
	{ REFUSE_CHAIN, { PROTOCOL_IS(IPPROTO_TCP), { SEND_RESET, 0 } } },
	{ REFUSE_CHAIN, { { SEND_PROHIBITED, 0 } } },
};
/* clang-format on */

static void put_value(struct netlink_request *request, uint16_t type, const void *data, size_t size)
{
	size_t nest = netlink_begin_nest(request, type);
	netlink_put(request, NFTA_DATA_VALUE, data, size);
	netlink_end_nest(request, nest);
}

/* Each of these puts the attributes of one expression, and returns its name. */

static const char *put_meta(struct netlink_request *request, uint32_t key)
{
	netlink_put_be32(request, NFTA_META_KEY, key);
	netlink_put_be32(request, NFTA_META_DREG, NFT_REG_1);
	return "meta";
}

static const char *put_connection(struct netlink_request *request, uint32_t key, uint16_t register_attribute)
{
	netlink_put_be32(request, NFTA_CT_KEY, key);
	netlink_put_be32(request, register_attribute, NFT_REG_1);
	if (key == NFT_CT_DST_IP)
		netlink_put(request, NFTA_CT_DIRECTION, &(uint8_t){ IP_CT_DIR_ORIGINAL }, 1);
	return "ct";
}

static const char *put_payload(struct netlink_request *request, uint32_t base, uint32_t offset, uint32_t size)
{
	netlink_put_be32(request, NFTA_PAYLOAD_DREG, NFT_REG_1);
	netlink_put_be32(request, NFTA_PAYLOAD_BASE, base);
	netlink_put_be32(request, NFTA_PAYLOAD_OFFSET, offset);
	netlink_put_be32(request, NFTA_PAYLOAD_LEN, size);
	return "payload";
}

static const char *put_bitwise(struct netlink_request *request, uint32_t keep, uint32_t flip)
{
	netlink_put_be32(request, NFTA_BITWISE_SREG, NFT_REG_1);
	netlink_put_be32(request, NFTA_BITWISE_DREG, NFT_REG_1);
	netlink_put_be32(request, NFTA_BITWISE_LEN, sizeof(keep));
	put_value(request, NFTA_BITWISE_MASK, &keep, sizeof(keep));
	put_value(request, NFTA_BITWISE_XOR, &flip, sizeof(flip));
	return "bitwise";
}

static const char *put_comparison(struct netlink_request *request, const void *value, size_t size)
{
	netlink_put_be32(request, NFTA_CMP_SREG, NFT_REG_1);
	netlink_put_be32(request, NFTA_CMP_OP, NFT_CMP_EQ);
	put_value(request, NFTA_CMP_DATA, value, size);
	return "cmp";
}

static const char *put_verdict(struct netlink_request *request, int code, const char *chain)
{
	netlink_put_be32(request, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
	size_t data = netlink_begin_nest(request, NFTA_IMMEDIATE_DATA);
	size_t verdict = netlink_begin_nest(request, NFTA_DATA_VERDICT);
	netlink_put_be32(request, NFTA_VERDICT_CODE, (uint32_t)code);
	if (chain)
		netlink_put_string(request, NFTA_VERDICT_CHAIN, chain);
	netlink_end_nest(request, verdict);
	netlink_end_nest(request, data);
	return "immediate";
}

static const char *put_reject(struct netlink_request *request, uint32_t type)
{
	netlink_put_be32(request, NFTA_REJECT_TYPE, type);
	if (type == NFT_REJECT_ICMPX_UNREACH)
		netlink_put(request, NFTA_REJECT_ICMP_CODE, &(uint8_t){ NFT_REJECT_ICMPX_ADMIN_PROHIBITED }, 1);
	return "reject";
}

static const char *put_step(struct netlink_request *request, const struct step *step)
{
	switch (step->kind) {
	case LOAD_META:
		return put_meta(request, step->value);
	case LOAD_CONNECTION:
		return put_connection(request, step->value, NFTA_CT_DREG);
	case LOAD_FIRST_DESTINATION:
		return put_connection(request, NFT_CT_DST_IP, NFTA_CT_DREG);
	case LOAD_DESTINATION:
		return put_payload(request, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), 4);
	case LOAD_ICMP_TYPE:
		return put_payload(request, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct icmp6_hdr, icmp6_type), 1);
	case KEEP_BITS:
		return put_bitwise(request, step->value, 0);
	case SET_BITS:
		return put_bitwise(request, ~step->value, step->value);
	case STORE_CONNECTION:
		return put_connection(request, step->value, NFTA_CT_SREG);
	case IS_BYTE:
		return put_comparison(request, &(uint8_t){ (uint8_t)step->value }, 1);
	case IS_WORD:
		return put_comparison(request, &step->value, 4);
	case IS_ADDRESS:
		return put_comparison(request, &(uint32_t){ htonl(step->value) }, 4);
	case ACCEPT:
		return put_verdict(request, NF_ACCEPT, NULL);
	case REFUSE:
		return put_verdict(request, NFT_GOTO, REFUSE_CHAIN);
	case SEND_RESET:
		return put_reject(request, NFT_REJECT_TCP_RST);
	case SEND_PROHIBITED:
		return put_reject(request, NFT_REJECT_ICMPX_UNREACH);
	case END:
		break;
	}
	return put_verdict(request, NF_DROP, NULL);
}

/* The first attribute of a table, a chain and a rule alike is the table's name. */
static void begin_command(struct netlink_request *request, uint16_t command, uint16_t flags)
{
	struct nfgenmsg header = { .nfgen_family = NFPROTO_INET };
	netlink_begin(request, (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | command), flags, &header, sizeof(header));
	netlink_put_string(request, NFTA_TABLE_NAME, TABLE);
}

static void put_rule(struct netlink_request *request, const struct rule *rule)
{
	begin_command(request, NFT_MSG_NEWRULE, NLM_F_CREATE | NLM_F_APPEND);
	netlink_put_string(request, NFTA_RULE_CHAIN, rule->chain);
	size_t expressions = netlink_begin_nest(request, NFTA_RULE_EXPRESSIONS);
	FOR_EACH_IN_TABLE(step, rule->steps) {
		if (step->kind == END)
			break;
		size_t element = netlink_begin_nest(request, NFTA_LIST_ELEM);
		size_t data = netlink_begin_nest(request, NFTA_EXPR_DATA);
		const char *name = put_step(request, step);
		netlink_end_nest(request, data);
		netlink_put_string(request, NFTA_EXPR_NAME, name);
		netlink_end_nest(request, element);
	}
	netlink_end_nest(request, expressions);
}

static void put_chain(struct netlink_request *request, const char *name)
{
	begin_command(request, NFT_MSG_NEWCHAIN, NLM_F_CREATE);
	netlink_put_string(request, NFTA_CHAIN_NAME, name);
}

static void put_hooked_chain(struct netlink_request *request, const char *name, uint32_t hook)
{
	put_chain(request, name);
	netlink_put_string(request, NFTA_CHAIN_TYPE, "filter");
	netlink_put_be32(request, NFTA_CHAIN_POLICY, NF_DROP);
	size_t nest = netlink_begin_nest(request, NFTA_CHAIN_HOOK);
	netlink_put_be32(request, NFTA_HOOK_HOOKNUM, hook);
	netlink_put_be32(request, NFTA_HOOK_PRIORITY, 0); /* after connection tracking and DNAT */
	netlink_end_nest(request, nest);
}

/* One transaction: no packet meets a part of the wall. */
static int build_wall(int fd, bool replace)
{
	struct netlink_request request = { 0 };
	struct nfgenmsg batch = { .res_id = htons(NFNL_SUBSYS_NFTABLES) };
	netlink_begin(&request, NFNL_MSG_BATCH_BEGIN, 0, &batch, sizeof(batch));
	if (replace)
		begin_command(&request, NFT_MSG_DELTABLE, 0);
	begin_command(&request, NFT_MSG_NEWTABLE, NLM_F_CREATE | NLM_F_EXCL);
	put_chain(&request, REFUSE_CHAIN);
	put_hooked_chain(&request, OUTPUT_CHAIN, NF_INET_LOCAL_OUT);
	put_hooked_chain(&request, FORWARD_CHAIN, NF_INET_FORWARD);
	FOR_EACH_IN_TABLE(rule, rules)
		put_rule(&request, rule);
	netlink_want_ack(&request);
	netlink_begin(&request, NFNL_MSG_BATCH_END, 0, &batch, sizeof(batch));
	return netlink_exchange(fd, &request, NULL);
}

static int count_rule(struct netlink_item message, void *count)
{
	(void)message;
	++*(size_t *)count;
	return 0;
}

/*
 * Whether the table is there and nobody flushed it. This cannot catch a deliberate edit, and need not: whoever can
 * make one can also remove the table a moment later.
 */
static bool wall_stands(int fd)
{
	struct netlink_request request = { 0 };
	size_t count = 0;
	begin_command(&request, NFT_MSG_GETRULE, NLM_F_DUMP);
	return netlink_exchange(fd, &request, &(struct netlink_reader){ count_rule, &count }) == 0 &&
	       count == COUNT_OF(rules);
}

static int explain(int code, struct error *err)
{
	(void)error_from_code(err, code, "deny egress with nftables");
	if (code == EPERM)
		return error_hint(err, "that takes CAP_NET_ADMIN over the container's network namespace");
	if (code == EPROTONOSUPPORT || code == EAFNOSUPPORT || code == EOPNOTSUPP || code == ENOENT || code == EINVAL)
		return error_hint(err, "the kernel lacks a part of it: run `modprobe -a nf_tables nft_ct "
		                       "nft_reject_inet`, or an operator can allow egress with --profile compat");
	return -code;
}

int network_deny_egress(struct error *err)
{
	AUTO_CLOSE int fd = netlink_open(NETLINK_NETFILTER);
	if (fd < 0)
		return explain(-fd, err);

	/* Look first: a transaction that only adds is quick, but one that fails or deletes waits for RCU. */
	if (wall_stands(fd))
		return 0;
	int result = build_wall(fd, false);
	if (result == -EEXIST)
		result = wall_stands(fd) ? 0 : build_wall(fd, true);
	return result < 0 ? explain(-result, err) : 0;
}
