#include "policy/pod.h"

#include "base/path.h"
#include "base/text.h"

#define NAMESPACE_SIZE_MAX 63

/* How containerd, CRI-O and podman tell a pod's pause container from its others. */
static const char *const container_type_keys[] = { "io.kubernetes.cri.container-type",
	                                           "io.kubernetes.cri-o.ContainerType" };
static const char *const pause_programs[] = { "/pause", "/usr/bin/pod", "/catatonit" };

/* Where Kubernetes puts the token, and where the clouds' admission hooks put theirs. Each may have /var before it. */
static const char *const token_folders[] = {
	"/run/secrets/kubernetes.io/serviceaccount",
	"/run/secrets/eks.amazonaws.com/serviceaccount",
	"/run/secrets/pods.eks.amazonaws.com/serviceaccount",
	"/run/secrets/azure/tokens",
};
/* The kubelet's folders for that volume, wherever the pod mounts it or a part of it. */
static const char *const token_volumes[] = {
	"/volumes/kubernetes.io~projected/kube-api-access-",
	"/volume-subpaths/kube-api-access-",
};

bool pod_is_namespace_name(const char *text)
{
	size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789-");
	return size > 0 && size <= NAMESPACE_SIZE_MAX && text[size] == '\0' && text[0] != '-' && text[size - 1] != '-';
}

static const char *container_type(const struct spec *spec)
{
	FOR_EACH_IN_TABLE(key, container_type_keys) {
		const char *type = pairs_find(spec->annotations, *key);
		if (type)
			return type;
	}
	return NULL;
}

bool pod_is_member(const struct spec *spec)
{
	return container_type(spec) != NULL;
}

/* An image can bring annotations, so the mark alone is not enough. */
bool pod_is_pause_container(const struct spec *spec)
{
	struct strings programs = { (const char **)pause_programs, COUNT_OF(pause_programs) };
	const char *type = container_type(spec);
	return type && streq(type, "sandbox") && spec->process && spec->process->args.count > 0 &&
	       strings_contain(programs, spec->process->args.items[0]);
}

bool pod_is_token_mount(const struct spec_mount *mount)
{
	if (!mount->bind)
		return false;
	const char *destination = mount->destination;
	if (path_within(destination, "/var/run"))
		destination += strlen("/var");
	FOR_EACH_IN_TABLE(folder, token_folders)
		if (path_within(destination, *folder))
			return true;
	FOR_EACH_IN_TABLE(volume, token_volumes)
		if (mount->source && strstr(mount->source, *volume))
			return true;
	return false;
}
