import numpy as np
import pytest
from sklearn.datasets import load_svmlight_files

from stockade._util.errors import InputError
from stockade.io.read import read_dataset


@pytest.mark.parametrize("first", [0, 1, 2])
def test_files_are_indexed_together_as_scikit_learn_does(write, first):
    train = write("train.txt", "# made by hand\n1 2:0.5 4:1 # a comment\n0\n0 3:2\n")
    test = write("test.svm", f"1 {first}:7 9:1\n")
    dataset = read_dataset([train], test=[test])
    expected = [matrix.toarray() for matrix in load_svmlight_files([train, test])[::2]]
    np.testing.assert_array_equal(dataset.samples.toarray(), np.vstack(expected))
    assert dataset.samples.indices.dtype == dataset.samples.indptr.dtype == np.int32
    assert dataset.is_test.tolist() == [False, False, False, True]


def test_a_column_that_gives_the_label_away_can_be_dropped(read):
    rows = "+1 1:1 2:1\n-1 1:1\n" * 5
    assert "'1' alone" in read(rows, "data.svm", malicious="1").warnings[0]
    dropped = read(rows, "data.svm", malicious="1", drop=("1",))
    assert dropped.samples.toarray().tolist() == [[1, 0]] * 10
    assert not dropped.warnings


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 1:1\n0 2:", "line 2 .*truncated"),
        ("1 1:1\n0 2:nan\n", "line 2"),
        ("1 1:1\n-1 2:1\n", "--malicious"),
        ("1 1:1\n0 2000000000:1\n", "limit"),
    ],
)
def test_bad_files(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content, "data.svm")
