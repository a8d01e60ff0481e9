#include "brazil/participants_file.h"

#include "base/memory.h"
#include "brazil/expect.h"
#include "brazil/samples.h"

#define STR_HEADER "ISPB,Nome_Reduzido,Número_Código,Nome_Extenso\r\n"
#define PIX_HEADER " ;Nome Reduzido;ISPB;Tipo de Participação no SPI"

static struct participants_file file;
static struct error error;

static void load(const void *bytes, size_t size, enum participants_list list, size_t count)
{
    participants_file_release(&file);
    expect_accepted("the list",
                    participants_file_read(bytes, size, &file, &error) ? NULL : error.message);
    assert_int_equal(file.list, list);
    assert_int_equal(file.count, count);
}

static void expect_listed(const char *ispb, const char *name, const char *compe,
                          enum participant_access access)
{
    for (size_t index = 0; index < file.count; index++) {
        if (strcmp(file.participants[index].ispb, ispb) == 0) {
            assert_string_equal(file.participants[index].name, name);
            assert_string_equal(file.participants[index].compe, compe);
            assert_int_equal(file.participants[index].access, access);
            return;
        }
    }
    fail_msg("%s is not listed", ispb);
}

TEST(the_published_str_list_loads)
{
    struct buffer bytes = sample_read("ParticipantesSTRport-2019.csv");
    load(bytes.data, bytes.size, PARTICIPANTS_STR, 238);
    expect_listed("00000000", "BCO DO BRASIL S.A.", "001", PARTICIPANT_UNSTATED);
    expect_listed("60934221", "BMF Câmbio", "", PARTICIPANT_UNSTATED);
    buffer_release(&bytes);
}

TEST(the_published_pix_list_loads_without_its_applicants)
{
    struct buffer bytes = sample_read("ParticipantesPix-excerpt.csv");
    load(bytes.data, bytes.size, PARTICIPANTS_PIX, 6);
    assert_int_equal(file.without_ispb, 1);
    expect_listed("07679404", "BANCO TOPÁZIO S.A.", "", PARTICIPANT_DIRECT);
    expect_listed("56198117", "ZYDI", "", PARTICIPANT_INDIRECT);
    buffer_release(&bytes);
}

TEST(a_spreadsheets_copy_of_the_str_list_gets_its_zeros_back)
{
    const char text[] =
        "ISPB;Nome_Reduzido;N\xFAmero_C\xF3"
        "digo\r\n"
        "208;Segundo;70\r\n0;Primeiro;1\r\n99999A04;C\xE2mara;n/a\r\n208;Segundo;70\r\n";
    load(text, strlen(text), PARTICIPANTS_STR, 3);
    assert_string_equal(file.participants[0].ispb, "00000000");
    expect_listed("00000208", "Segundo", "070", PARTICIPANT_UNSTATED);
    expect_listed("99999A04", "Câmara", "", PARTICIPANT_UNSTATED);
}

TEST(a_spreadsheets_copy_of_the_pix_list_still_leaves_out_the_applicants)
{
    const char text[] = "Lista de participantes ativos do Pix;;;\n" PIX_HEADER "\n"
                        "1;Banco;208;Direta\n2;Iniciador;;\n3;Carteira;1234567;INDIRETA\n;;;\n"
                        "Lista de instituições em processo de adesão ao Pix;;;\n" PIX_HEADER "\n"
                        "1;Candidato;7654321;Direta\n";
    load(text, strlen(text), PARTICIPANTS_PIX, 2);
    expect_listed("00000208", "Banco", "", PARTICIPANT_DIRECT);
    expect_listed("01234567", "Carteira", "", PARTICIPANT_INDIRECT);
}

TEST(one_bad_row_refuses_the_whole_file)
{
    const char *cases[][2] = {
        {STR_HEADER, "no participants"},
        {STR_HEADER "1,A,1,\r\n123456789,B,2,\r\n", "line 3: the ISPB is not 8"},
        {STR_HEADER "1,A,1,\r\n,B,2,\r\n", "line 3: the ISPB is empty"},
        {STR_HEADER "6.07E+07,A,1,\r\n", "line 2: the ISPB is in scientific notation"},
        {STR_HEADER "1,,1,\r\n", "line 2: the name is empty"},
        {STR_HEADER "1,A,1000,\r\n", "line 2: the COMPE code"},
        {STR_HEADER "1,A,1,\r\n2,B", "line 3: the row has only 2"},
        {STR_HEADER "1,A,1,\r\n01,A,2,\r\n", "line 3: ISPB 00000001 is also on line 2"},
        {PIX_HEADER "\n1;A;;Direta\n", "line 2: the ISPB is empty"},
        {PIX_HEADER "\n1;A;1;Talvez\n", "line 2: the participation"},
        {PIX_HEADER ";Status da adesão\n1;A;1;Direta;Em teste\n", "applicants"},
        {PIX_HEADER "\n1;A;1;Direta\n" PIX_HEADER ";Status da adesão\n", "line 3"},
        {"ISPB;Nome Reduzido\n1;A\n", "Número Código"},
        {"Banco;Nome Reduzido\n1;A\n", "line 1: the header has no column \"ISPB\""},
    };
    participants_file_release(&file);
    for (size_t index = 0; index < COUNT_OF(cases); index++) {
        const char *text = cases[index][0];
        assert_false(participants_file_read(text, strlen(text), &file, &error));
        expect_refused(text, error.message, cases[index][1]);
        assert_null(file.participants);
        assert_int_equal(file.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_published_str_list_loads),
        cmocka_unit_test(the_published_pix_list_loads_without_its_applicants),
        cmocka_unit_test(a_spreadsheets_copy_of_the_str_list_gets_its_zeros_back),
        cmocka_unit_test(a_spreadsheets_copy_of_the_pix_list_still_leaves_out_the_applicants),
        cmocka_unit_test(one_bad_row_refuses_the_whole_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
