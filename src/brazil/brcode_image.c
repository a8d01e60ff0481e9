/* A BR Code as a picture. libqrencode lays out the modules, the squares of a QR code. */
#include "brazil/brcode.h"

#include "base/assert.h"
#include "base/memory.h"

#include <png.h>
#include <qrencode.h>
#include <stdlib.h>

enum { MARGIN_MODULES = 4, PIXELS_PER_MODULE = 8 };

static QRcode *lay_out(const char *text)
{
    QRcode *symbol = QRcode_encodeString(text, 0, QR_ECLEVEL_M, QR_MODE_8, true);
    ASSERT(symbol != NULL);
    return symbol;
}

/* Counted from the corner of the margin. */
static bool is_dark(const QRcode *symbol, int column, int row)
{
    column -= MARGIN_MODULES;
    row -= MARGIN_MODULES;
    return column >= 0 && column < symbol->width && row >= 0 && row < symbol->width &&
           (symbol->data[row * symbol->width + column] & 1) != 0;
}

void brcode_draw_svg(const char *text, struct buffer *image)
{
    QRcode *symbol = lay_out(text);
    int side = symbol->width + 2 * MARGIN_MODULES;
    buffer_format(image,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                  "viewBox=\"0 0 %d %d\" shape-rendering=\"crispEdges\">"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/><path d=\"",
                  side * PIXELS_PER_MODULE, side * PIXELS_PER_MODULE, side, side);
    for (int row = 0; row < side; row++) {
        for (int column = 0; column < side; column++) {
            int run = 0;
            while (is_dark(symbol, column + run, row)) {
                run++;
            }
            if (run > 0) {
                buffer_format(image, "M%d %dh%dv1h-%dz", column, row, run, run);
                column += run;
            }
        }
    }
    buffer_format(image, "\"/></svg>\n");
    QRcode_free(symbol);
}

void brcode_draw_png(const char *text, struct buffer *image)
{
    static const uint8_t white_and_black[] = {255, 0};
    QRcode *symbol = lay_out(text);
    int side = (symbol->width + 2 * MARGIN_MODULES) * PIXELS_PER_MODULE;
    uint8_t *pixels = memory_allocate((size_t)side * (size_t)side);
    for (int row = 0; row < side; row++) {
        for (int column = 0; column < side; column++) {
            pixels[row * side + column] =
                is_dark(symbol, column / PIXELS_PER_MODULE, row / PIXELS_PER_MODULE);
        }
    }
    png_image png = {
        .version = PNG_IMAGE_VERSION,
        .width = (png_uint_32)side,
        .height = (png_uint_32)side,
        .format = PNG_FORMAT_GRAY | PNG_FORMAT_FLAG_COLORMAP,
        .colormap_entries = COUNT_OF(white_and_black),
    };
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    ASSERT(png_image_write_to_memory(&png, buffer_reserve(image, size), &size, 0, pixels, 0,
                                     white_and_black));
    image->size += size;
    free(pixels);
    QRcode_free(symbol);
}
