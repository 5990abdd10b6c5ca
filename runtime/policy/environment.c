#include "policy/environment.h"

/*
 * The names seen so far, as a crit-bit tree. An image chooses the names and could make them collide in any hash table
 * that a pure function can build; here a lookup takes at most one step for each bit of the name itself.
 */
struct node {
	struct node *children[2]; /* both NULL in a leaf */
	const char *name;         /* of the leaf, or of any one beneath */
	size_t bit;               /* the first in which the names beneath differ */
};

/* A name is followed by "=", which no name holds, so none is the start of another. */
static unsigned byte_of(const char *entry, size_t index)
{
	return entry[index] ? (unsigned char)entry[index] : '=';
}

static unsigned bit_of(const char *entry, size_t bit)
{
	return byte_of(entry, bit / 8) >> (7 - bit % 8) & 1;
}

/* Returns false if the entry's name was there already. */
static bool add_name(struct arena *arena, struct node **root, const char *entry)
{
	size_t size = strcspn(entry, "=") + 1;
	const struct node *nearest = *root;
	while (nearest->children[0] && nearest->bit < 8 * size)
		nearest = nearest->children[bit_of(entry, nearest->bit)];

	size_t same = 0;
	while (same < size && byte_of(entry, same) == byte_of(nearest->name, same))
		same++;
	if (same == size)
		return false;
	size_t bit = 8 * same;
	while (bit_of(entry, bit) == bit_of(nearest->name, bit))
		bit++;

	struct node **link = root;
	while ((*link)->children[0] && (*link)->bit < bit)
		link = &(*link)->children[bit_of(entry, (*link)->bit)];
	struct node *nodes = arena_alloc(arena, 2, sizeof(*nodes));
	nodes[0] = (struct node){ .name = entry, .bit = bit };
	nodes[1] = (struct node){ .name = entry };
	nodes[0].children[bit_of(entry, bit)] = &nodes[1];
	nodes[0].children[!bit_of(entry, bit)] = *link;
	*link = &nodes[0];
	return true;
}

struct strings environment_settle(struct arena *arena, struct strings env)
{
	if (env.count == 0)
		return env;

	AUTO_ARENA struct arena scratch = { 0 };
	bool *kept = arena_alloc(&scratch, env.count, sizeof(*kept));
	struct node last = { .name = env.items[env.count - 1] };
	struct node *root = &last;
	kept[env.count - 1] = true;
	for (size_t i = env.count - 1; i-- > 0;)
		kept[i] = add_name(&scratch, &root, env.items[i]);

	struct strings settled = { 0 };
	for (size_t i = 0; i < env.count; i++)
		if (kept[i] && !streq(env.items[i], "HOME="))
			*LIST_PUSH(arena, settled) = env.items[i];
	return settled;
}
