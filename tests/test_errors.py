import pickle
import traceback

from stockade import InputError


def test_an_input_error_goes_by_its_public_name():
    assert traceback.format_exception_only(InputError("no")) == ["stockade.InputError: no\n"]


def test_an_input_error_can_come_back_from_a_worker():
    returned = pickle.loads(pickle.dumps(InputError("no")))
    assert (type(returned), returned.args) == (InputError, ("no",))
