import pickle

import pytest

from stockade._util.privacy import Quoting, masked


@pytest.mark.parametrize(
    "address",
    [
        "first.last+tag@mail.example.org",
        "jörg@bücher.example",
        "root@localhost",
        "HTTPS://user:word@host.test:8080/a?b=c#d",
        "www.shop.test/cart",
        "login.bank.co.uk/reset?token=abc",
        "192.168.0.1",
        "2001:db8:85a3:0:0:8a2e:370:7334",
        "2001:db8::1",
        "fe80::1",
        "00:1a:2b:3c:4d:5e",
    ],
)
def test_addresses_are_masked(address):
    assert masked(f"see {address} now") == "see [address] now"
    assert masked(f"host:{address}") == "host:[address]"


@pytest.mark.parametrize(
    "number",
    [
        "4111111111111111",
        "4111 1111 1111 1111",
        "4111-1111-1111-1111",
        "4111_1111_1111_1111",
        "4111/1111/1111/1111",
        "4111,1111,1111,1111",
        "4111\N{NO-BREAK SPACE}1111 - 1111.1111",
        "078-05-1120",
        "(555) 010-4477",
        "555.010.4477",
        "5550104",
        "4111111111111111.0",
    ],
)
def test_long_numbers_are_masked(number):
    assert masked(f"card {number}, id_{number}x") == "card [number], id_[number]x"


@pytest.mark.parametrize(
    "text",
    [
        "Read 1,234,567 samples from data.csv, row 123456.",
        "The threshold is 0.00012345678, at 12:30:45 on 2024-01-15.",
        "Took 'user.id' and 'tcp.flags' from corpus.tar.gz, for --fail-under 0.8@5.",
    ],
)
def test_counts_files_and_columns_stay(text):
    assert masked(text) == text


def test_a_quotation_is_left_out_also_in_another_process():
    note = pickle.loads(pickle.dumps(Quoting("Took 2 cells as missing", ", such as 'Ann'", ".")))
    assert note == "Took 2 cells as missing, such as 'Ann'."
    assert masked(note) == "Took 2 cells as missing."
