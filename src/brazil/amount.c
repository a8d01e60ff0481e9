#include "brazil/amount.h"

#include "base/assert.h"
#include "base/u128.h"
#include "brazil/ascii.h"

#include <string.h>

enum { UNITS_PER_CENTAVO = 100, UNITS_PER_REAL = 10000, BASIS_POINTS_MAX = 10000 };

bool amount_parse(const char *text, int64_t *units)
{
    if (!isdigit((unsigned char)*text)) {
        return false;
    }
    int64_t reais = 0;
    for (; isdigit((unsigned char)*text); text++) {
        reais = reais * 10 + (*text - '0');
        if (reais > AMOUNT_UNITS_MAX / UNITS_PER_REAL) {
            return false;
        }
    }
    int32_t centavos;
    return ascii_take(&text, '.') && ascii_take_number(&text, 2, &centavos) && *text == '\0' &&
           amount_from_centavos((struct centavos){reais * 100 + centavos}, units);
}

bool amount_from_centavos(struct centavos centavos, int64_t *units)
{
    if (centavos.count < 0 || centavos.count > AMOUNT_UNITS_MAX / UNITS_PER_CENTAVO) {
        return false;
    }
    *units = centavos.count * UNITS_PER_CENTAVO;
    return true;
}

struct centavos amount_to_centavos(int64_t units)
{
    return (struct centavos){units / UNITS_PER_CENTAVO};
}

size_t amount_format(int64_t units, char text[static AMOUNT_TEXT_BYTES])
{
    uint64_t magnitude = units < 0 ? -(uint64_t)units : (uint64_t)units;
    char reais[U128_TEXT_BYTES];
    size_t digits = u128_format(magnitude / UNITS_PER_REAL, reais);
    int32_t fraction = (int32_t)(magnitude % UNITS_PER_REAL);

    char *end = text;
    if (units < 0) {
        *end++ = '-';
    }
    end = mempcpy(end, reais, digits);
    *end++ = '.';
    end = ascii_put_number(end, 4, fraction);
    if (fraction % UNITS_PER_CENTAVO == 0) {
        end -= 2;
    }
    *end = '\0';
    return (size_t)(end - text);
}

int64_t amount_share(int64_t units, uint32_t basis_points)
{
    ASSERT(units >= 0 && basis_points <= BASIS_POINTS_MAX);
    int64_t share = (int64_t)((u128)units * basis_points / BASIS_POINTS_MAX);
    return share - share % UNITS_PER_CENTAVO;
}
