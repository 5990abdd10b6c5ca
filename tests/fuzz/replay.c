/* Stands in for libFuzzer: feeds each named file to the target once. */
#include "fuzz.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		AUTO_ARENA struct arena arena = { 0 };
		struct error err;
		struct bytes input;
		if (file_read(&arena, AT_FDCWD, argv[i], INPUT_FILE_MAX, &input, &err) < 0) {
			fprintf(stderr, "%s\n", err.message);
			return 1;
		}
		LLVMFuzzerTestOneInput((const uint8_t *)input.data, input.size);
	}
	return 0;
}
