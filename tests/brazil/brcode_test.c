#include "brazil/brcode.h"

#include <png.h>
#include <qrencode.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "brazil/amount.h"
#include "brazil/expect.h"
#include "brazil/samples.h"

#define START "000201"
#define ACCOUNT "26330014br.gov.bcb.pix011139053344705"
#define MONEY "520400005303986"
#define PAYEE "5802BR5904Loja6005Natal"
#define PLAIN START ACCOUNT MONEY PAYEE

static struct brcode code;
static struct error error;

static const char *with_crc(const char *fields)
{
    static char text[1024];
    int length = snprintf(text, sizeof text, "%s6304", fields);
    snprintf(text + length, 5, "%04X", brcode_crc(text, (size_t)length));
    return text;
}

static void expect_decoded(const char *text)
{
    expect_accepted(text, brcode_decode(text, &code, &error) != NULL ? error.message : NULL);
}

static void expect_code(const char *text, const char *refusal)
{
    expect_refused(text, brcode_decode(text, &code, &error), refusal);
}

TEST(the_crc_has_its_standard_check_value)
{
    assert_int_equal(brcode_crc("123456789", 9), 0x29B1);
}

TEST(a_static_code_gives_its_fields)
{
    expect_decoded(with_crc(START "010212"
                                  "26410014BR.GOV.BCB.PIX0111390533447050204Bolo" MONEY
                                  "540510.50" PAYEE "61085900000062070503A17"));
    assert_string_equal(brcode_kind_name(code.kind), "static");
    assert_true(code.single_use);
    assert_string_equal(code.key, "39053344705");
    assert_string_equal(code.description, "Bolo");
    assert_int_equal(code.amount_units, 105000);
    assert_string_equal(code.name, "Loja");
    assert_string_equal(code.city, "Natal");
    assert_string_equal(code.postal_code, "59000000");
    assert_string_equal(code.txid, "A17");
}

TEST(a_dynamic_code_gives_its_url_and_no_txid)
{
    expect_decoded(with_crc(
        START "26080004card27390014br.gov.bcb.pix2517example.com/qr/17" MONEY PAYEE "62070503***"));
    assert_string_equal(brcode_kind_name(code.kind), "dynamic");
    assert_string_equal(code.url, "example.com/qr/17");
    assert_string_equal(code.txid, "");
}

TEST(amounts_may_leave_out_decimals)
{
    const struct {
        const char *fields;
        int64_t units;
    } cases[] = {
        {PLAIN, 0},
        {PLAIN "54040.00", 0},
        {PLAIN "540210", 100000},
        {PLAIN "540310.", 100000},
        {PLAIN "540410.5", 105000},
        {PLAIN "54139999999999.99", AMOUNT_UNITS_MAX},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        expect_decoded(with_crc(cases[index].fields));
        assert_int_equal(code.amount_units, cases[index].units);
    }
}

TEST(accented_text_may_be_counted_in_characters_or_bytes)
{
    expect_decoded(with_crc(START ACCOUNT MONEY "5802BR5904João6005Belém"));
    assert_string_equal(code.city, "Belém");
    expect_decoded(with_crc(START ACCOUNT MONEY "5802BR5905João6006Belém"));
    assert_string_equal(code.name, "João");
}

TEST(blanks_around_a_code_and_a_lower_case_crc_do_no_harm)
{
    char text[256];
    snprintf(text, sizeof text, " %s6304%04x\r\n", PLAIN,
             brcode_crc(PLAIN "6304", strlen(PLAIN) + 4));
    expect_decoded(text);
}

TEST(each_fault_under_a_right_crc_has_its_own_code)
{
    const char *cases[][2] = {
        {"hello", "brcode_malformed"},
        {PLAIN "6103a\nb", "brcode_malformed"},
        {PLAIN "6101\xE9", "brcode_malformed"},
        {START ACCOUNT MONEY "5802BR5905Loja6005Natal", "brcode_wrong_length"},
        {START ACCOUNT MONEY "5802BR5903Loja6005Natal", "brcode_wrong_length"},
        {START "26330014br.gov.bcb.pix011239053344705" MONEY PAYEE, "brcode_wrong_length"},
        {PLAIN "62070502***", "brcode_wrong_length"},
        {PLAIN "6100", "brcode_wrong_length"},
        {PLAIN "54011"
               "54019",
         "brcode_duplicate_field"},
        {PLAIN "27330014br.gov.bcb.pix011152998224725", "brcode_duplicate_field"},
        {START "26080004card" MONEY PAYEE, "brcode_not_pix"},
        {START ACCOUNT MONEY "5802BR5904Loja", "brcode_missing_field"},
        {START "26180014br.gov.bcb.pix" MONEY PAYEE, "brcode_missing_field"},
        {START ACCOUNT MONEY "5802BR5926abcdefghijklmnopqrstuvwxyz6005Natal",
         "brcode_field_too_long"},
        {START ACCOUNT MONEY "5802BR5904Loja6016abcdefghijklmnop", "brcode_field_too_long"},
        {PLAIN "62300526abcdefghijklmnopqrstuvwxyz", "brcode_field_too_long"},
        {START ACCOUNT "520400005303840" PAYEE, "brcode_invalid_field"},
        {START ACCOUNT MONEY "5802AR5904Loja6005Natal", "brcode_invalid_field"},
        {PLAIN "010213", "brcode_invalid_field"},
        {START "26400014br.gov.bcb.pix0111390533447052503a/b" MONEY PAYEE, "brcode_invalid_field"},
        {START "26410014br.gov.bcb.pix2519https://example.com" MONEY PAYEE, "brcode_invalid_field"},
        {PLAIN "54041,00", "brcode_invalid_amount"},
        {PLAIN "54051.005", "brcode_invalid_amount"},
        {PLAIN "5402-1", "brcode_invalid_amount"},
        {PLAIN "541110000000000", "brcode_invalid_amount"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        expect_code(with_crc(cases[index][0]), cases[index][1]);
    }
}

TEST(the_crc_must_be_there_last_and_right)
{
    expect_code(PLAIN, "brcode_missing_crc");
    expect_code(PLAIN "6304000054011", "brcode_missing_crc");
    expect_code(PLAIN "63040000", "brcode_wrong_crc");
    expect_code(PLAIN "6303ABC", "brcode_wrong_length");
    char long_text[BRCODE_TEXT_BYTES + 1] = "";
    memset(long_text, '0', BRCODE_TEXT_BYTES);
    expect_code(long_text, "brcode_too_long");
}

TEST(no_changed_character_or_cut_goes_unnoticed)
{
    char *text = memory_copy_text(with_crc(PLAIN "540510.50"));
    for (size_t index = strlen(text); index-- > 0;) {
        text[index] ^= 1;
        expect_code(text, "brcode_");
        text[index] ^= 1;
    }
    for (size_t index = strlen(text); index-- > 0;) {
        text[index] = '\0';
        expect_code(text, "brcode_");
    }
    free(text);
}

TEST(published_codes_decode_and_the_manuals_is_encoded_alike)
{
    struct buffer file = sample_read("brcode.tsv");
    char *cursor = (char *)file.data, *fields[3], text[BRCODE_TEXT_BYTES];
    size_t kinds[3] = {0};
    sample_next_line(&cursor, fields, 3);
    while (sample_next_line(&cursor, fields, 3) == 3) {
        expect_decoded(fields[2]);
        kinds[code.kind]++;
        assert_int_equal(code.recurrence_url[0] != '\0', strstr(fields[0], "recurrence") != NULL);
        if (strcmp(fields[0], "valid-static") == 0) {
            struct brcode_request request = {.key = code.key, .name = code.name, .city = code.city};
            assert_null(brcode_encode(&request, text, &error));
            assert_string_equal(text, fields[2]);
        }
    }
    assert_memory_equal(kinds, ((size_t[]){2, 2, 1}), sizeof kinds);
    buffer_release(&file);
}

TEST(a_new_code_is_ascii)
{
    struct brcode_request request = {.key = "390.533.447-05",
                                     .name = " Açaí  d’Oeste ",
                                     .city = "São Luís",
                                     .txid = "A17",
                                     .description = "Pão nº 1",
                                     .amount_units = 100};
    char text[BRCODE_TEXT_BYTES];
    assert_null(brcode_encode(&request, text, &error));
    assert_string_equal(text,
                        with_crc(START "26450014br.gov.bcb.pix0111390533447050208Pao no 1" MONEY
                                       "54040.015802BR5912Acai d'Oeste6008Sao Luis62070503A17"));
}

TEST(a_long_name_is_cut_only_on_request)
{
    struct brcode_request request = {.key = "39053344705",
                                     .name = "Cooperativa de Pescadores Unidos",
                                     .city = "São Bernardo d Campo"};
    char text[BRCODE_TEXT_BYTES];
    assert_string_equal(brcode_encode(&request, text, &error), "brcode_field_too_long");
    request.shorten = true;
    assert_null(brcode_encode(&request, text, &error));
    expect_decoded(text);
    assert_string_equal(code.name, "Cooperativa de Pescadores");
    assert_string_equal(code.city, "Sao Bernardo d");
}

TEST(a_description_gets_the_room_that_the_key_leaves)
{
    char description[64] = "", text[BRCODE_TEXT_BYTES];
    struct brcode_request request = {"39053344705", "Loja", "Natal", .description = description};
    memset(description, 'x', 62);
    assert_null(brcode_encode(&request, text, &error));
    expect_decoded(text);
    assert_string_equal(code.description, description);
    description[62] = 'x';
    assert_string_equal(brcode_encode(&request, text, &error), "brcode_field_too_long");
}

TEST(a_bad_request_is_refused_by_name)
{
    const char *key = "39053344705";
    const struct {
        struct brcode_request request;
        const char *refusal;
    } cases[] = {
        {{.name = "Loja", .city = "Natal"}, "brcode_missing_field"},
        {{.key = key, .name = " ", .city = "Natal"}, "brcode_missing_field"},
        {{.key = key, .name = "Loja"}, "brcode_missing_field"},
        {{.key = "nobody", .name = "Loja", .city = "Natal"}, "brcode_invalid_field"},
        {{.key = key, .name = "商店", .city = "Natal"}, "brcode_invalid_field"},
        {{key, "Loja", "Natal", .txid = "a-1"}, "brcode_invalid_field"},
        {{key, "Loja", "Natal", .txid = "abcdefghijklmnopqrstuvwxyz"}, "brcode_field_too_long"},
        {{key, "Loja", "Natal", .amount_units = 150}, "brcode_invalid_amount"},
        {{key, "Loja", "Natal", .amount_units = -100}, "brcode_invalid_amount"},
    };
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        char text[BRCODE_TEXT_BYTES];
        assert_string_equal(brcode_encode(&cases[index].request, text, &error),
                            cases[index].refusal);
    }
}

enum { MARGIN = 4, SIDE_MAX = 64 };

static void expect_modules(const char *text, int side, bool dark[SIDE_MAX][SIDE_MAX])
{
    QRcode *symbol = QRcode_encodeString(text, 0, QR_ECLEVEL_M, QR_MODE_8, true);
    bool expected[SIDE_MAX][SIDE_MAX] = {0};
    assert_int_equal(side, symbol->width + 2 * MARGIN);
    for (int index = 0; index < symbol->width * symbol->width; index++) {
        expected[MARGIN + index / symbol->width][MARGIN + index % symbol->width] =
            symbol->data[index] & 1;
    }
    QRcode_free(symbol);
    assert_memory_equal(dark, expected, sizeof expected);
}

TEST(the_png_shows_the_modules_inside_a_margin)
{
    struct buffer image = {0};
    brcode_draw_png(with_crc(PLAIN), &image);
    png_image png = {.version = PNG_IMAGE_VERSION};
    assert_true(png_image_begin_read_from_memory(&png, image.data, image.size));
    png.format = PNG_FORMAT_GRAY;
    uint8_t *pixels = memory_allocate(PNG_IMAGE_SIZE(png));
    assert_true(png_image_finish_read(&png, NULL, pixels, 0, NULL));
    bool dark[SIDE_MAX][SIDE_MAX] = {0};
    for (size_t index = 0; index < PNG_IMAGE_SIZE(png); index++) {
        dark[index / png.width / 8][index % png.width / 8] |= pixels[index] < 128;
    }
    expect_modules(with_crc(PLAIN), (int)png.width / 8, dark);
    free(pixels);
    buffer_release(&image);
}

TEST(the_svg_shows_the_modules_inside_a_margin)
{
    struct buffer image = {0};
    brcode_draw_svg(with_crc(PLAIN), &image);
    char *cursor = strstr((char *)image.data, "viewBox=\"0 0");
    long side = strtol(cursor + strlen("viewBox=\"0 0"), &cursor, 10);
    bool dark[SIDE_MAX][SIDE_MAX] = {0};
    while ((cursor = strchr(cursor, 'M')) != NULL) {
        long column = strtol(cursor + 1, &cursor, 10), row = strtol(cursor, &cursor, 10);
        memset(&dark[row][column], true, strtoul(cursor + 1, &cursor, 10));
    }
    expect_modules(with_crc(PLAIN), (int)side, dark);
    buffer_release(&image);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_crc_has_its_standard_check_value),
        cmocka_unit_test(a_static_code_gives_its_fields),
        cmocka_unit_test(a_dynamic_code_gives_its_url_and_no_txid),
        cmocka_unit_test(amounts_may_leave_out_decimals),
        cmocka_unit_test(accented_text_may_be_counted_in_characters_or_bytes),
        cmocka_unit_test(blanks_around_a_code_and_a_lower_case_crc_do_no_harm),
        cmocka_unit_test(each_fault_under_a_right_crc_has_its_own_code),
        cmocka_unit_test(the_crc_must_be_there_last_and_right),
        cmocka_unit_test(no_changed_character_or_cut_goes_unnoticed),
        cmocka_unit_test(published_codes_decode_and_the_manuals_is_encoded_alike),
        cmocka_unit_test(a_new_code_is_ascii),
        cmocka_unit_test(a_long_name_is_cut_only_on_request),
        cmocka_unit_test(a_description_gets_the_room_that_the_key_leaves),
        cmocka_unit_test(a_bad_request_is_refused_by_name),
        cmocka_unit_test(the_png_shows_the_modules_inside_a_margin),
        cmocka_unit_test(the_svg_shows_the_modules_inside_a_margin),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
