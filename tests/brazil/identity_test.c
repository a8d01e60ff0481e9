#include "brazil/identity.h"

#include <stdio.h>

#include "brazil/expect.h"
#include "brazil/samples.h"

TEST(tax_ids_lose_their_punctuation_and_keep_their_letters)
{
    expect_id(tax_id_read, " 390.533.447-05 ", "39053344705");
    expect_id(tax_id_read, "00.000.000/0001-91", "00000000000191");
    expect_id(tax_id_read, "12.abc.345/01de-35", "12ABC34501DE35");
    assert_true(tax_id_is_individual("39053344705"));
    assert_false(tax_id_is_individual("12ABC34501DE35"));
}

TEST(a_bad_tax_id_is_refused_with_its_cause)
{
    expect_no_id(tax_id_read, "23100299900", "check digits");
    expect_no_id(tax_id_read, "R55231B3000700", "check digits");
    expect_no_id(tax_id_read, "11111111111", "repeated");
    expect_no_id(tax_id_read, "00000000000000", "repeated");
    expect_no_id(tax_id_read, "ABCDEFGHIJKLAA", "neither");
    expect_no_id(tax_id_read, "3905334470A", "neither");
    expect_no_id(tax_id_read, "39053344705x", "neither");
    expect_no_id(tax_id_read, "39053344705!", "neither");
    expect_no_id(tax_id_read, "000000000001910", "neither");
    expect_no_id(tax_id_read, "", "neither");
}

TEST(the_rails_tax_ids_need_only_the_shape)
{
    expect_id(tax_id_read_shape, "11111111111", "11111111111");
    expect_id(tax_id_read_shape, "R55231B3000700", "R55231B3000700");
    expect_no_id(tax_id_read_shape, "1111111111", "neither");
}

TEST(tax_ids_get_the_verdicts_of_other_validators)
{
    struct buffer file = sample_read("taxid.tsv");
    char *cursor = (char *)file.data, *fields[3], tax_id[TAX_ID_BYTES];
    size_t rows = 0;
    sample_next_line(&cursor, fields, 3);
    for (; sample_next_line(&cursor, fields, 3) == 3; rows++) {
        if (strcmp(fields[2], "valid") == 0) {
            expect_accepted(fields[1], tax_id_read(fields[1], tax_id));
            assert_int_equal(tax_id_is_individual(tax_id), strcmp(fields[0], "cpf") == 0);
        } else {
            expect_no_id(tax_id_read, fields[1], "");
        }
    }
    assert_true(rows > 30);
    buffer_release(&file);
}

TEST(an_ispb_is_eight_characters_and_never_padded)
{
    expect_id(ispb_read, "00000000", "00000000");
    expect_id(ispb_read, "99999a04", "99999A04");
    expect_id(ispb_read, "00.360.305", "00360305");
    expect_no_id(ispb_read, "1", "8 digits");
    expect_no_id(ispb_read, "123456789", "8 digits");
}

TEST(a_branchs_check_digit_never_becomes_part_of_it)
{
    expect_id(branch_read, "1", "0001");
    expect_id(branch_read, " 1234 ", "1234");
    expect_no_id(branch_read, "12-3", "check digit");
    expect_no_id(branch_read, "12345", "1 to 4");
    expect_no_id(branch_read, "", "1 to 4");
}

TEST(account_numbers_keep_their_zeros_and_compare_without_them)
{
    expect_id(account_number_read, "0012.345-x", "0012345X");
    expect_id(account_number_read, "12345678901234567890", "12345678901234567890");
    expect_no_id(account_number_read, "123456789012345678901", "1 to 20");
    expect_no_id(account_number_read, "-", "1 to 20");
    expect_no_id(account_number_read, "0001/12345", "1 to 20");
    assert_string_equal(account_number_significant("001200"), "1200");
    assert_string_equal(account_number_significant("000"), "0");
}

TEST(account_types_are_found_in_any_case)
{
    assert_string_equal(account_type_find("cacc"), "CACC");
    assert_string_equal(account_type_find("TRAN"), "TRAN");
    assert_null(account_type_find("CACCX"));
    assert_null(account_type_find(""));
}

TEST(each_kind_of_key_takes_its_wire_form)
{
    const char *random_key = "123e4567-e89b-12d3-a456-426655440000";
    expect_id(pix_key_read, "390.533.447-05", "39053344705");
    expect_id(pix_key_read, "12.abc.345/01de-35", "12ABC34501DE35");
    expect_id(pix_key_read, "+55 (61) 98888-7777", "+5561988887777");
    expect_id(pix_key_read, " Pix@Example.com\n", "pix@example.com");
    expect_id(pix_key_read, "+o'neil@example", "+o'neil@example");
    expect_id(pix_key_read, random_key, random_key);
    expect_id(pix_key_read, "123E4567E89B12D3A456426655440000", random_key);
}

TEST(a_bad_key_is_refused_with_its_cause)
{
    expect_no_id(pix_key_read, "", "is not a CPF");
    expect_no_id(pix_key_read, "123g4567-e89b-12d3-a456-426655440000", "is not a CPF");
    expect_no_id(pix_key_read, "+0561988887777", "phone");
    expect_no_id(pix_key_read, "+55619888877771234", "phone");
    expect_no_id(pix_key_read, "+55", "phone");
    expect_no_id(pix_key_read, "a%b@example.com", "e-mail");
    expect_no_id(pix_key_read, "@example.com", "e-mail");
    expect_no_id(pix_key_read, "a@example..com", "e-mail");
    expect_no_id(pix_key_read, "a@-example.com", "e-mail");
    expect_no_id(pix_key_read, "a@b@example.com", "e-mail");
    char address[80];
    snprintf(address, sizeof address, "%065d@example.com", 0);
    expect_id(pix_key_read, address, address);
    snprintf(address, sizeof address, "%066d@example.com", 0);
    expect_no_id(pix_key_read, address, "77");
}

TEST(a_phone_number_without_its_country_never_passes_for_a_cpf)
{
    expect_no_id(pix_key_read, "61988887777", "+55");
    expect_id(pix_key_read, "52998224725", "52998224725");
    expect_no_id(pix_key_read, "52 99822-4725", "+55");
    expect_no_id(pix_key_read, "(52) 998224725", "+55");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tax_ids_lose_their_punctuation_and_keep_their_letters),
        cmocka_unit_test(a_bad_tax_id_is_refused_with_its_cause),
        cmocka_unit_test(the_rails_tax_ids_need_only_the_shape),
        cmocka_unit_test(tax_ids_get_the_verdicts_of_other_validators),
        cmocka_unit_test(an_ispb_is_eight_characters_and_never_padded),
        cmocka_unit_test(a_branchs_check_digit_never_becomes_part_of_it),
        cmocka_unit_test(account_numbers_keep_their_zeros_and_compare_without_them),
        cmocka_unit_test(account_types_are_found_in_any_case),
        cmocka_unit_test(each_kind_of_key_takes_its_wire_form),
        cmocka_unit_test(a_bad_key_is_refused_with_its_cause),
        cmocka_unit_test(a_phone_number_without_its_country_never_passes_for_a_cpf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
