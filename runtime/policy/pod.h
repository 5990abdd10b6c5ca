/* What a config says about the Kubernetes pod that its container is in. No I/O. */
#pragma once

#include "spec/spec.h"

/* containerd writes it after the pod's own annotations, so under containerd alone a pod's author cannot choose it. */
#define POD_NAMESPACE_ANNOTATION "io.kubernetes.cri.sandbox-namespace"

/* Lower-case letters, digits and "-", as Kubernetes has it. */
bool pod_is_namespace_name(const char *text);
/* It claims to be in a pod. An image can bring that claim, so nothing may be loosened on it. */
bool pod_is_member(const struct spec *spec);
/* It only holds its pod's namespaces. */
bool pod_is_pause_container(const struct spec *spec);
/* The mount is one that Kubernetes adds unasked, with the token of the pod's service account. */
bool pod_is_token_mount(const struct spec_mount *mount);
