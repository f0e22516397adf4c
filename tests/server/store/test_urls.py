import pytest

from oncue.server.store.databases import urls


@pytest.mark.parametrize("text", ["postgresql://u:p@db/oncue", "postgresql://u@a:1,b:2/oncue?sslmode=require"])
def test_white_space_round_a_url_is_no_part_of_it(text):
    assert urls.parse(f" {text}\r\n") == urls.parse(text)
