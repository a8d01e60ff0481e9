"""The private PostgreSQL of `lastro serve --data DIR`."""


def test_data_alone_is_enough_to_serve(start_lastro):
    server = start_lastro(command="serve", LASTRO_ISPB="12345678")
    assert server.metric("lastro_db_up") == 1
