/* Converts pictures to JPEG and PNG and back with stb. Usage: images QUALITY FILE... */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_ONLY_PNM
#include <stb_image.h>
#include <stb_image_write.h>

#define CHANNELS 3
#define DECODINGS 4 /* pictures are read more often than written */

static void append(void *stream, void *bytes, int size)
{
	fwrite(bytes, 1, (size_t)size, stream);
}

/** Writes a PNG if @quality is 0. */
static void round_trip(const stbi_uc *pixels, int width, int height, int quality)
{
	char *file;
	size_t size;
	FILE *stream = open_memstream(&file, &size);
	if (quality)
		stbi_write_jpg_to_func(append, stream, width, height, CHANNELS, pixels, quality);
	else
		stbi_write_png_to_func(append, stream, width, height, CHANNELS, pixels, 0);
	fclose(stream);
	for (int i = 0; i < DECODINGS; i++) {
		stbi_uc *copy = stbi_load_from_memory((stbi_uc *)file, (int)size, &width, &height,
						      NULL, CHANNELS);
		if (!copy)
			exit(1);
		printf("%zu %d\n", size, copy[(size_t)width * (size_t)height]);
		free(copy);
	}
	free(file);
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		int width;
		int height;
		stbi_uc *pixels = stbi_load(argv[i], &width, &height, NULL, CHANNELS);
		if (!pixels)
			return 1;
		round_trip(pixels, width, height, (int)strtol(argv[1], NULL, 10));
		round_trip(pixels, width, height, 0);
		free(pixels);
	}
	return 0;
}
