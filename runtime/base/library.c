#include "base/library.h"

#include <dlfcn.h>

int library_load(const char *soname, const struct library_symbol *symbols, size_t count, void *functions,
                 struct error *err)
{
	void *library = dlopen(soname, RTLD_NOW | RTLD_LOCAL);
	if (!library)
		return error_set(err, ELIBACC, "%s is needed and cannot be loaded; install it (%s)", soname, dlerror());
	for (size_t i = 0; i < count; i++) {
		void *address = dlsym(library, symbols[i].name);
		if (!address)
			return error_set(err, ELIBBAD, "%s has no %s; install a newer version", soname,
			                 symbols[i].name);
		memcpy((char *)functions + symbols[i].offset, &address, sizeof(address));
	}
	return 0;
}
