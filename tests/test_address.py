import random
from pathlib import Path
from urllib.parse import quote

import pytest

from agentshelf import ShelfError
from agentshelf.config.address import has_password, shown, store_address


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://ann:s%40cret@db:5432/shelf?sslmode=require", "postgresql://ann@db:5432/shelf"),
        ("postgres://:secret@[::1]:5432,other/shelf", "postgres://@[::1]:5432,other/shelf"),
        ("postgresql:///shelf?host=/run/postgresql&password=secret", "postgresql:///shelf"),
        ("postgresql://ann:se:cret@db", "postgresql://ann@db"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, expected):
    assert has_password(store_address(f" {url}\n", Path()))
    assert shown(url) == expected
    assert not has_password(expected)


@pytest.mark.parametrize(
    "slip",
    [
        "postgresql:/ann:secret@db/shelf",
        "postgresql+asyncpg://ann:secret@db/shelf",
        "jdbc:postgresql://db/shelf?password=secret",
        "'postgresql://ann:secret@db/shelf'",
        "host=db password=secret",
        "postgresql//ann:secret@db/shelf",
        "ann:secret@db/shelf",
        "mysql://ann:secret@db/shelf",
        "postgresql://ann:secret/shelf",
        "postgresql://ann:12/secret@db/shelf",
    ],
)
def test_a_slip_is_not_taken_for_a_file_and_is_not_repeated(slip):
    with pytest.raises(ShelfError, match="postgresql://user:password@") as caught:
        store_address(slip, Path())
    assert "secret" not in str(caught.value)


def test_any_password_is_refused_or_hidden_and_works_once_it_is_encoded():
    chance = random.Random(8)
    for _ in range(2000):
        password = "".join(chance.choices(["secret", "12", *"@/?#:[]%& ,=é"], k=chance.randint(1, 5)))
        assert shown(store_address(f"postgresql://ann:{quote(password, '')}@db/x", Path())) == "postgresql://ann@db/x"
        try:
            address = store_address(f"postgresql://ann:{password}@db/x", Path())
        except ShelfError:
            continue
        assert shown(address) == "postgresql://ann@db/x", password
