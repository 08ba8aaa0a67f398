/* A PNG with a palette of 16 shades. Its rows are stored without compression, which is small enough for a
 * mask and keeps the executable free of any library but OpenCL. */
#include "picture/picture.h"

enum { MAX_ROW_BYTES = 1 + PICTURE_MAX_CELLS / 2, BLOCK_HEADER_BYTES = 5 };

typedef struct chunk {
    FILE *file;
    uint32_t crc;
} chunk;

static void put(chunk *to, const void *bytes, size_t count) {
    fwrite(bytes, 1, count, to->file);
    for (size_t i = 0; i < count; i++) {
        to->crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            to->crc = to->crc >> 1 ^ (to->crc & 1 ? 0xedb88320 : 0);
    }
}

static void put_big_endian(chunk *to, uint32_t value, int count) {
    while (count-- > 0)
        put(to, &(uint8_t){(uint8_t)(value >> 8 * count)}, 1);
}

static chunk begin_chunk(FILE *file, const char *type, uint32_t length) {
    chunk begun = {file, 0};
    put_big_endian(&begun, length, 4);
    begun.crc = UINT32_MAX; /* it does not cover the length */
    put(&begun, type, 4);
    return begun;
}

static void end_chunk(chunk *ended) {
    put_big_endian(ended, ~ended->crc, 4);
}

static uint32_t update_adler32(uint32_t checksum, const uint8_t *bytes, size_t count) {
    enum { MODULUS = 65521 };
    uint32_t low = checksum & 0xffff, high = checksum >> 16;
    for (size_t i = 0; i < count; i++) {
        low = (low + bytes[i]) % MODULUS;
        high = (high + low) % MODULUS;
    }
    return high << 16 | low;
}

/* A zlib stream of one stored block per row. A row is a filter byte of 0, then two pixels to a byte. */
static void write_pixels(FILE *file, const picture *mask, int32_t width, int32_t height, int32_t zoom) {
    const uint8_t stream_header[] = {0x78, 0x01};
    const uint32_t row_bytes = 1 + (uint32_t)(width + 1) / 2;
    uint32_t checksum = 1;
    chunk data = begin_chunk(file, "IDAT",
                             sizeof stream_header + (uint32_t)height * (BLOCK_HEADER_BYTES + row_bytes) +
                                 sizeof checksum);
    put(&data, stream_header, sizeof stream_header);
    for (int32_t y = 0; y < height; y++) {
        uint8_t row[MAX_ROW_BYTES] = {0};
        for (int32_t x = 0; x < width; x++)
            row[1 + x / 2] |= picture_shade(mask, y / zoom, x / zoom, IMAGE_FULL_SHADE) << (x % 2 ? 0 : 4);
        const uint8_t low = row_bytes & 0xff, high = (uint8_t)(row_bytes >> 8), is_last = y + 1 == height;
        const uint8_t block_header[BLOCK_HEADER_BYTES] = {is_last, low, high, (uint8_t)~low, (uint8_t)~high};
        put(&data, block_header, sizeof block_header);
        put(&data, row, row_bytes);
        checksum = update_adler32(checksum, row, row_bytes);
    }
    put_big_endian(&data, checksum, 4);
    end_chunk(&data);
}

void png_write(FILE *file, const void *content) {
    const picture *mask = content;
    const int32_t zoom = image_zoom(mask), width = mask->columns.cells * zoom,
                  height = mask->rows.cells * zoom;
    fputs("\x89PNG\r\n\x1a\n", file);

    const uint8_t four_bit_palette[] = {4, 3, 0, 0, 0};
    chunk header = begin_chunk(file, "IHDR", 8 + sizeof four_bit_palette);
    put_big_endian(&header, (uint32_t)width, 4);
    put_big_endian(&header, (uint32_t)height, 4);
    put(&header, four_bit_palette, sizeof four_bit_palette);
    end_chunk(&header);

    chunk palette = begin_chunk(file, "PLTE", 3 * (IMAGE_FULL_SHADE + 1));
    for (int shade = 0; shade <= IMAGE_FULL_SHADE; shade++)
        put_big_endian(&palette, image_colour(shade), 3);
    end_chunk(&palette);

    write_pixels(file, mask, width, height, zoom);
    chunk end = begin_chunk(file, "IEND", 0);
    end_chunk(&end);
}
